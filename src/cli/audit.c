#include "audit/report.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "exec/driver.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <glib.h>
#include <unistd.h>

struct audit_arguments {
    const char *python, *sanitizer, *faults, *shard, *label;
    struct option_list tests, focus, env;
    long seed;
    bool json;
};

static bool name_module(struct audit_options *options, const struct operands *operands, struct error *error) {
    if (operands->count != 1 || operands->rest_count)
        return fail(error, "name one module, as in: jostle audit zlib");
    options->module = operands->words[0];
    return audit_check_name(options->module, error);
}

static bool find_tests(struct words *tests, const struct audit_arguments *given, struct error *error) {
    VEC_EACH (path, &given->tests) {
        if (access(*path, R_OK) != 0)
            return fail(error, "--tests takes a file or a folder, and %s cannot be read", *path);
        VEC_PUSH(tests, path_absolute(*path));
    }
    return true;
}

static bool configure(struct target *target, struct audit_options *options,
                      const struct audit_arguments *given, struct error *error) {
    target->form = FORM_MODULE;
    target->label = xstrdup(given->label ? given->label : options->module);
    target->python = xstrdup(given->python);
    VEC_EACH (name, &given->focus)
        words_add(&target->focus, *name);
    VEC_EACH (setting, &given->env)
        words_add(&target->env, *setting);
    // Shards must agree on the seed, or they would not split one audit.
    target->seed = given->seed >= 0 ? (uint64_t)given->seed : given->shard ? 0 : g_random_int();
    if (!jobs_check(options->jobs, error))
        return false;
    if (options->runs == 0)
        return fail(error, "--runs 0 would test nothing");
    options->runs = options->runs < 0 ? 0 : options->runs;
    if (!options->seconds)
        options->seconds = options->runs ? 1e9 : 60;
    if (!target->memory_limit)
        target->memory_limit = target_default_memory(options->jobs + 1);
    target->levers = given->faults ? 0 : audit_default_levers();
    return (!given->faults || levers_parse(given->faults, target, error)) &&
           sanitizer_parse(given->sanitizer, &target->sanitizer, error) &&
           (!given->shard || shard_parse(given->shard, &options->shard, &options->shards, error)) &&
           target_check(target, error);
}

static void on_progress(const struct audit *audit, void *context) {
    struct progress *progress = context;
    const struct audit_summary *summary = audit_summary(audit);
    double seconds = summary->record.seconds;
    if (!progress->is_live && seconds < progress->next_line)
        return;
    struct table_counts counts = table_count(&summary->table);
    progress->next_line = seconds + (seconds < 60 ? seconds : 60);
    progress_clear(progress);
    fprintf(stderr, "%.0f s  %ld/%ld called  %ld traced  %ld pairs  %ld schedules  %zu found%s", seconds,
            counts.called, counts.native, summary->traced, counts.pairs, counts.schedules,
            summary->table.findings.count, progress->is_live ? "" : "\n");
    progress->has_line = progress->is_live;
}

static void on_finding(const struct audit_finding *finding, void *context) {
    struct progress *progress = context;
    progress_clear(progress);
    audit_print_finding(progress->out, finding);
    fflush(progress->out);
}

static int run_audit(struct audit_options *options, bool is_json) {
    struct progress progress;
    struct error error;
    progress_attach(&progress, &(struct campaign_options){0}, is_json);
    options->on_progress = on_progress;
    options->on_finding = on_finding;
    options->context = &progress;
    drivers_catch_signals();
    struct audit *audit = audit_create(options);
    const struct audit_summary *summary = audit_summary(audit);
    bool works = audit_run(audit, &error);
    progress_clear(&progress);
    int status = !works                          ? usage_error("%s", error.text)
                 : summary->table.findings.count ? EXIT_FINDING
                                                 : EXIT_CLEAN;
    if (works)
        audit_print_summary(progress.out, summary);
    if (works && is_json) {
        json_t *result = audit_to_json(summary);
        json_print(result);
        json_decref(result);
    }
    audit_free(audit);
    return status;
}

int command_audit(int argc, char **argv) {
    struct audit_arguments given = {.sanitizer = "none", .seed = -1};
    struct target target = {0};
    struct words tests = {0};
    struct audit_options options = {.target = &target,
                                    .tests = &tests,
                                    .began = clock_seconds(),
                                    .runs = -1,
                                    .jobs = default_jobs(),
                                    .out = "jostle-out"};
    bool ignored;
    const struct option table[] = {
        {"--tests", "PATH", "also learn calls by watching the tests in this file or folder; may be repeated",
         .list = &given.tests},
        {"--no-changed", NULL, "leave out races in which a call changes the shared object",
         .flag = &options.leaves_out_changed},
        {"--afresh", NULL, "ignore what earlier audits have kept", .flag = &options.starts_afresh},
        {"--corpus", "DIR", "where its work is kept for the next audit (default: under --out)",
         .text = &options.memory},
        {"--python", "PATH",
         "the interpreter (default: the active environment's, the one beside jostle, or python3)",
         .text = &given.python},
        {"--time", "SECONDS", "how long to work (default: 60, or no limit with --runs)",
         .seconds = &options.seconds},
        {"--runs", "N", "stop after about this many runs", .count = &options.runs},
        {"--faults", "LIST", "levers for single calls (default: gc, alloc, finalizer); `schedule` for none",
         .text = &given.faults},
        {"--sanitizer", "NAME", "none, address or thread", .text = &given.sanitizer},
        {"--focus", "MODULE", "count this library as the module's own code too; may be repeated",
         .list = &given.focus},
        {"--seed", "N", "with --runs and --jobs 1, the same seed gives the same findings (default: random)",
         .count = &given.seed},
        {"--jobs", "N", "runs at a time (default: one for each processor)", .count = &options.jobs},
        {"--shard", "I/N", "take the Ith of N parts of the pairs, counting from 1", .text = &given.shard},
        {"--out", "DIR", "where cases and the table go (default: jostle-out)", .text = &options.out},
        {"--label", "TEXT", "what messages and reports call the module", .text = &given.label},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &given.json},
        {"--env", "NAME=VALUE", "set a variable for the module, and keep it in the cases; may be repeated",
         .list = &given.env},
        {"--run-timeout", "SECONDS", "the longest that a pair of calls may take (default: 2)",
         .seconds = &target.run_timeout},
        RUN_LIMIT_OPTIONS(target),
        {"--no-shrink", NULL, "save cases as they were found", .flag = &options.skip_shrinking},
        {"--keep-going", NULL, "as for `jostle run`; an audit always goes on after a finding",
         .flag = &ignored},
        {"--until-idle", NULL, "as for `jostle run`; an audit always ends when nothing is left to try",
         .flag = &ignored},
        {"--no-checkpoints", NULL, "as for `jostle run`; an audit makes none", .flag = &ignored},
        {0},
    };
    const struct usage usage = {
        "audit MODULE [--tests PATH] [OPTIONS]",
        "Learns how to call a module's native code, and races the calls that touch the same memory. The\n"
        "calls are confined, and cannot write outside a temporary folder.",
        table};
    struct operands operands;
    struct error error;
    int status;
    if (options_parse(&usage, argc, argv, &operands, &status)) {
        bool is_ready = name_module(&options, &operands, &error) && find_tests(&tests, &given, &error) &&
                        configure(&target, &options, &given, &error);
        status = is_ready ? run_audit(&options, given.json) : usage_error("%s", error.text);
    }
    target_free(&target);
    words_free(&tests);
    VEC_FREE(&given.tests);
    VEC_FREE(&given.focus);
    VEC_FREE(&given.env);
    return status;
}
