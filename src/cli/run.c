#include "audit/scenario.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "exec/driver.h"
#include "util/clock.h"
#include "util/text.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define DATA_RACE_SHARE 0.25 // of the time

struct run_arguments {
    const char *python, *sanitizer, *faults, *module, *match, *shard, *label;
    struct option_list focus, env;
    long seed;
    bool json, serial_orders, data_races;
};

static bool name_target(struct target *target, const struct run_arguments *given,
                        const struct operands *operands, struct error *error) {
    int first_argument = 0;
    if (operands->count > 1 || (operands->count && given->module))
        return fail(error,
                    "name one target; its own arguments go after --, as in: jostle run FILE.py -- ARG");
    if (given->module) {
        target->form = FORM_MODULE;
        const char *colon = strchr(given->module, ':');
        target->path = text_format("%.*s", (int)strcspn(given->module, ":"), given->module);
        target->function = colon ? xstrdup(colon + 1) : NULL;
        target->label = text_format("-m %s", given->module);
    } else if (operands->count) {
        target_set_file(target, operands->words[0]);
    } else if (operands->rest_count) {
        target->form = FORM_PROGRAM;
        target->path = xstrdup(operands->rest[first_argument++]);
        target->label = xstrdup(target->path);
    } else {
        return fail(error, "name a target: FILE.py, FILE.py:FUNCTION, -m MODULE, or -- PROGRAM");
    }
    if (given->label) {
        free(target->label);
        target->label = xstrdup(given->label);
    }
    for (int i = first_argument; i < operands->rest_count; i++)
        words_add(&target->args, operands->rest[i]);
    target->python = target->form == FORM_PROGRAM ? NULL : xstrdup(given->python);
    return !target->leaks || target->form == FORM_FUNCTION ||
           fail(error, "--leaks calls the target many times, so it needs FILE.py:FUNCTION");
}

static bool configure(struct target *target, struct campaign_options *options,
                      const struct run_arguments *given, struct error *error) {
    VEC_EACH (name, &given->focus)
        words_add(&target->focus, *name);
    VEC_EACH (setting, &given->env)
        words_add(&target->env, *setting);
    uint32_t seed = 0;
    // Shards must agree on the seed, or they would not split one search.
    if (given->seed < 0 && !given->shard && getrandom(&seed, sizeof seed, 0) < 0)
        seed = (uint32_t)getpid();
    target->seed = given->seed < 0 ? seed : (uint64_t)given->seed;
    if (!jobs_check(options->jobs, error))
        return false;
    if (!target->memory_limit)
        target->memory_limit = target_default_memory(options->jobs);
    if (!options->seconds)
        options->seconds = options->runs > 0 ? 1e9 : 60;
    if (options->runs == 0)
        return fail(error, "--runs 0 would test nothing");
    options->runs = options->runs < 0 ? 0 : options->runs;
    target->levers = given->faults ? 0 : levers_by_default();
    if (given->faults && !levers_parse(given->faults, target, error))
        return false;
    options->levers_were_named = target->named_levers;
    return sanitizer_parse(given->sanitizer, &target->sanitizer, error) &&
           (!given->shard || shard_parse(given->shard, &options->shard, &options->shards, error)) &&
           (!options->strategies || search_check_strategies(options->strategies, error)) &&
           target_check(target, error);
}

static bool read_report(const char *path, struct crash_reports *reports, struct aim_list *aims,
                        struct error *error) {
    if (!triage_failure_file(path, reports, error))
        return false;
    VEC_EACH (report, reports)
        aim_add_report(aims, report);
    return reports->count || fail(error, "%s holds no crash report; see what `jostle triage` reads", path);
}

// Both make runs of their own before the search.
static bool add_oracles(struct target *target, const struct campaign_options *options,
                        const struct run_arguments *given, struct words *notes, struct error *error) {
    drivers_catch_signals();
    return (!given->data_races ||
            scenario_find_data_races(target, options->seconds * DATA_RACE_SHARE, notes, error)) &&
           (!given->serial_orders || scenario_expect_serial_answers(target, notes, error));
}

static int run_campaign(struct target *target, struct campaign_options *options, bool is_json) {
    struct progress progress;
    struct error error;
    progress_attach(&progress, options, is_json);
    struct campaign *campaign = campaign_create(target, options);
    const struct campaign_summary *summary = campaign_summary(campaign);
    bool works = campaign_run(campaign, &error);
    int status = summary->findings.count ? EXIT_FINDING : EXIT_CLEAN;
    progress_clear(&progress);
    if (works)
        progress_summarize(&progress, summary);
    else
        status = usage_error("%s", error.text);
    if (works && summary->record.tested.nothing) {
        fflush(progress.out);
        status = usage_error("%s was not tested: %s", target->label, summary->record.tested.nothing);
    }
    if (works && options->match && !summary->has_match)
        fputs("The crash in the report was not reproduced.\n", progress.out);
    if (works && is_json) {
        json_t *result = campaign_summary_to_json(summary);
        json_print(result);
        json_decref(result);
    }
    campaign_free(campaign);
    return status;
}

static char *describe_levers(void) {
    char *all = levers_text(ALL_LEVERS), *optional = levers_text(ALL_LEVERS & ~levers_by_default());
    char *help = text_format("levers: %s (default: all%s%s)", all, *optional ? " but " : "", optional);
    free(all);
    free(optional);
    return help;
}

int command_run(int argc, char **argv) {
    struct run_arguments given = {.sanitizer = "none", .seed = -1};
    struct campaign_options options = {
        .began = clock_seconds(), .runs = -1, .jobs = default_jobs(), .out = "jostle-out"};
    struct target target = {0};
    char *faults_help = describe_levers();
    const struct option table[] = {
        {"-m", "MODULE", "run a module, as python -m does; all that follows is for it", .text = &given.module,
         .ends_options = true},
        {"--python", "PATH",
         "the interpreter (default: the active environment's, the one beside jostle, or python3)",
         .text = &given.python},
        {"--sanitizer", "NAME", "none, address or thread", .text = &given.sanitizer},
        {"--faults", "LIST", faults_help, .text = &given.faults},
        {"--focus", "MODULE", "keep faults to this library, or to `third-party` ones; may be repeated",
         .list = &given.focus},
        {"--time", "SECONDS", "how long to search (default: 60, or no limit with --runs)",
         .seconds = &options.seconds},
        {"--runs", "N", "stop after this many runs", .count = &options.runs},
        {"--seed", "N", "with --jobs 1, the same seed gives the same findings (default: random)",
         .count = &given.seed},
        {"--jobs", "N", "runs at a time (default: one for each processor)", .count = &options.jobs},
        {"--out", "DIR", "where cases go (default: jostle-out)", .text = &options.out},
        {"--label", "TEXT", "what messages and reports call the target", .text = &given.label},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &given.json},
        {"--keep-going", NULL, "go on after the first finding", .flag = &options.keep_going},
        {"--until", "TEXT", "go on until a finding's message or signature holds this text",
         .text = &options.until},
        {"--match", "REPORT", "aim at the crash in this report, and go on until it is found",
         .text = &given.match},
        {"--leaks", NULL, "also look for memory and references that grow with each call",
         .flag = &target.leaks},
        {"--serial-orders", NULL,
         "also fail if the function returns what no serial order of its threads does",
         .flag = &given.serial_orders},
        {"--data-races", NULL, "also note data races that do no harm, in stock binaries",
         .flag = &given.data_races},
        {"--env", "NAME=VALUE", "set a variable for the target, and keep it in the case; may be repeated",
         .list = &given.env},
        {"--corpus", "DIR", "start from the tapes in this folder, and add those that reach new code",
         .text = &options.corpus},
        {"--shard", "I/N", "take the Ith of N parts of the search, counting from 1", .text = &given.shard},
        {"--until-idle", NULL, "stop early once runs have long reached nothing new",
         .flag = &options.stop_when_idle},
        {"--run-timeout", "SECONDS",
         "the longest that one run may take (default: 10 plus 30 times the first)",
         .seconds = &target.run_timeout},
        RUN_LIMIT_OPTIONS(target),
        {"--no-shrink", NULL, "save cases as they were found", .flag = &options.skip_shrinking},
        {"--no-checkpoints", NULL, "start every run from the beginning", .flag = &target.no_checkpoints},
        {"--strategies", "LIST", "use only these search strategies", .text = &options.strategies},
        {0},
    };
    const struct usage usage = {
        "run [OPTIONS] FILE.py[:FUNCTION] [-- ARG...] | -m MODULE [ARG...] | -- PROGRAM [ARG...]",
        "Runs the target many times under chosen schedules and faults. A failure is shrunk, replayed in "
        "new\nprocesses, explained and saved as a case.",
        table};
    struct operands operands;
    struct crash_reports reports = {0};
    struct aim_list aims = {0};
    struct words notes = {0};
    struct error error;
    int status;
    if (options_parse(&usage, argc, argv, &operands, &status)) {
        options.match = given.match ? &reports : NULL;
        options.aims = given.match ? &aims : NULL;
        options.notes = &notes;
        bool is_ready = name_target(&target, &given, &operands, &error) &&
                        configure(&target, &options, &given, &error) &&
                        (!given.match || read_report(given.match, &reports, &aims, &error)) &&
                        add_oracles(&target, &options, &given, &notes, &error);
        status = is_ready ? run_campaign(&target, &options, given.json) : usage_error("%s", error.text);
    }
    free(faults_help);
    crash_reports_free(&reports);
    aim_list_free(&aims);
    words_free(&notes);
    target_free(&target);
    VEC_FREE(&given.focus);
    VEC_FREE(&given.env);
    return status;
}
