#include "cli/commands.h"
#include "cli/fuzz_python.h"
#include "cli/harness.h"
#include "finding/case.h"
#include "finding/confirm.h"
#include "finding/from_input.h"
#include "report/terminal.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

struct fuzzing {
    struct harness harness;
    struct words flags, folders; // for libFuzzer
    const char *input;           // a crash file to make a case of, in place of a search; or NULL
    const char *out;
    bool is_json;
};

static bool is_option(const struct option *table, const char *word) {
    for (; table->name; table++)
        if (text_starts_with(word, table->name) && word[strlen(table->name)] == '=')
            return true;
    return false;
}

// Takes -NAME=VALUE for libFuzzer and other --NAME=VALUE for the harness, and returns how many words remain.
static int take_flags(struct fuzzing *request, const struct option *table, int argc, char **argv) {
    int kept = 1;
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-' || !strchr(argv[i], '=') || is_option(table, argv[i]))
            argv[kept++] = argv[i];
        else
            words_add(argv[i][1] == '-' ? &request->harness.arguments : &request->flags, argv[i]);
    }
    return kept;
}

static bool has_flag(const struct words *flags, const char *prefix) {
    VEC_EACH (flag, flags)
        if (text_starts_with(*flag, prefix))
            return true;
    return false;
}

static void append_word(char **command, const char *before, const char *word) {
    char *quoted = text_shell_word(word);
    text_append(command, "%s%s", before, quoted);
    free(quoted);
}

static char *replay_command(const struct harness *harness, const char *file) {
    char *command = NULL;
    append_word(&command, "jostle replay ", file);
    append_word(&command, " --harness ", harness->name);
    if (harness->sanitizer)
        append_word(&command, " --sanitizer ", harness->sanitizer);
    if (harness->python)
        append_word(&command, " --python ", harness->python);
    text_append(&command, "%s%s", harness->fixed ? " --fixed" : "", harness->arguments.count ? " --" : "");
    VEC_EACH (word, &harness->arguments)
        append_word(&command, " ", *word);
    return command;
}

// Where the corpus, the crash files and the cases go. The caller frees it.
static char *own_folder(const struct fuzzing *request) {
    const struct harness *harness = &request->harness;
    char *name = xstrdup(path_name(harness->target.python ? harness->name : harness->target.path));
    for (char *colon; (colon = strchr(name, ':'));)
        *colon = '-';
    char *folder = text_format("%s/%s", request->out, name);
    free(name);
    return folder;
}

static json_t *finding_json(const struct harness_run *run, const char *input, double seconds, long failed) {
    return json_pack("{so so so sI sf s{sI si}}", "kind", json_text(run->kind), "signature",
                     json_text(run->signature), "case", json_text(input), "first_run", (json_int_t)run->runs,
                     "first_seconds", seconds, "replays", "failed", (json_int_t)failed, "tried",
                     CONFIRMING_REPLAYS);
}

// "case" names the libFuzzer input, as it does when there is no case. Every command takes that for its
// folder.
static json_t *report_case(const struct fuzzing *request, const struct harness_run *run,
                           struct finding *finding) {
    FILE *out = request->is_json ? stderr : stdout;
    char *input = text_format("%s/" CASE_INPUT, finding->folder),
         *command = replay_command(&request->harness, input);
    json_t *json = finding_json(run, input, finding->first_seconds, finding->replays.failed);
    json_object_set_new(json, "case_folder", json_text(finding->folder));
    json_object_set_new(json, "faults", levers_to_json(finding->faults.levers));
    fputc('\n', out);
    report_finding(out, finding, REPORT_BRIEF);
    fputs("\nUnder libFuzzer, before shrinking: ", out);
    text_print_inert(out, command);
    fputc('\n', out);
    free(command);
    free(input);
    return json;
}

// For a failure that only libFuzzer sees, such as a leak or a timeout. NULL if the harness could not be run.
static json_t *report_input(const struct fuzzing *request, struct harness_run *run, double seconds,
                            struct error *error) {
    int failed;
    if (!harness_replay(&request->harness, run->artifact, CONFIRMING_REPLAYS, run, &failed, error))
        return NULL;
    char *command = replay_command(&request->harness, run->artifact);
    char *summary = text_format("\nfound   %s    run %ld, %.1f s, replays %d/%d\nnote    %s\nreplay  %s\n",
                                run->signature, run->runs, seconds, failed, CONFIRMING_REPLAYS,
                                failed ? "no case was saved: it fails only under libFuzzer"
                                       : "not replayable: it needs what earlier inputs left",
                                command);
    text_print_inert(request->is_json ? stderr : stdout, summary);
    free(summary);
    free(command);
    return finding_json(run, run->artifact, seconds, failed);
}

static json_t *take_failure(struct fuzzing *request, struct harness_run *run, double seconds,
                            struct error *error) {
    struct target target;
    struct finding *finding = NULL;
    char *folder = own_folder(request);
    target_copy(&target, &request->harness.target);
    drivers_catch_signals();
    if (!kind_has(kind_named(run->kind), KIND_IS_LIMIT) &&
        !case_from_input(run->artifact, &target, folder, (struct first_failure){run->runs, seconds}, &finding,
                         error)) {
        usage_error("no case could be made of the input: %s", error->text);
        finding_free(finding);
        finding = NULL;
    }
    json_t *json = finding ? report_case(request, run, finding) : report_input(request, run, seconds, error);
    finding_free(finding);
    target_free(&target);
    free(folder);
    return json;
}

static bool make_words(const struct fuzzing *request, struct words *words, struct error *error) {
    char *folder = own_folder(request);
    char *corpus = text_format("%s/corpus", folder);
    bool made = folder_make(corpus, error);
    words_add(words, "-print_final_stats=1");
    words_add(words, "-timeout=25");
    VEC_PUSH(words, text_format("-artifact_prefix=%s/", folder));
    if (!has_flag(&request->flags, "-runs=") && !has_flag(&request->flags, "-max_total_time="))
        words_add(words, "-max_total_time=60");
    VEC_EACH (flag, &request->flags) // Of two equal flags, the later counts.
        words_add(words, *flag);
    VEC_PUSH(words, path_absolute(corpus));
    VEC_EACH (seeds, &request->folders) {
        made = made &&
               (folder_exists(*seeds) ||
                fail(error, "%s is not a folder of seeds, nor the only operand and a crash file", *seeds));
        words_add(words, *seeds);
    }
    free(corpus);
    free(folder);
    return made;
}

static bool search(const struct fuzzing *request, struct harness_run *run, struct error *error) {
    struct words words = {0};
    bool ran = make_words(request, &words, error) && harness_run(&request->harness, &words, true, run, error);
    words_free(&words);
    return ran;
}

static bool run_input(const struct fuzzing *request, struct harness_run *run, struct error *error) {
    int failed;
    bool ran = harness_replay(&request->harness, request->input, 1, run, &failed, error);
    free(run->artifact);
    run->artifact = xstrdup(request->input);
    run->runs = 1;
    return ran;
}

static int fuzz(struct fuzzing *request) {
    struct harness_run run = {0};
    struct error error;
    json_t *findings = json_array();
    double began = clock_seconds();
    bool ran = harness_find(&request->harness, &error) &&
               (request->input ? run_input : search)(request, &run, &error);
    double seconds = clock_seconds() - began;
    if (ran && run.signature)
        ran = run.artifact
                  ? json_array_append_new(findings, take_failure(request, &run, seconds, &error)) == 0
                  : fail(&error, "the harness ended with status %d, and saved no input", run.status);
    else if (ran)
        fprintf(request->is_json ? stderr : stdout, "nothing found in %ld runs, %.1f s\n", run.runs, seconds);
    int status = !ran ? usage_error("%s", error.text) : run.signature ? EXIT_FINDING : EXIT_CLEAN;
    json_t *result =
        json_pack("{sI sf so}", "runs", (json_int_t)run.runs, "seconds", seconds, "findings", findings);
    if (ran && request->is_json)
        json_print(result);
    json_decref(result);
    harness_run_free(&run);
    return status;
}

static int fuzz_with_libfuzzer(int argc, char **argv) {
    struct fuzzing request = {.out = "jostle-out"};
    const char *faults = NULL, *focus = NULL;
    double seconds = 0;
    long runs = -1, seed = -1;
    const struct option table[] = {
        {"--time", "SECONDS", "stop after this long (default: 60)", .seconds = &seconds},
        {"--runs", "N", "stop after this many inputs", .count = &runs},
        {"--seed", "N", "for the mutator; 0 picks one", .count = &seed},
        {"--out", "DIR", "where the corpus, crash files and cases go (default: jostle-out)",
         .text = &request.out},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &request.is_json},
        {"--faults", "LIST", "the levers to use (default: all that can work)", .text = &faults},
        HARNESS_OPTIONS(request.harness),
        {"--python", "PATH", "for a Python harness: the interpreter (default: python3 on PATH)",
         .text = &request.harness.python},
        {"--focus", "MODULE", "for a Python harness: keep faults to this library (default: third-party)",
         .text = &focus},
        {0},
    };
    const struct usage usage = {
        "fuzz HARNESS [OPTIONS] [-LIBFUZZER_FLAG=VALUE...] [--HARNESS_OPTION=VALUE...] [SEED_FOLDER... | "
        "CRASH_FILE]",
        "Runs a harness under libFuzzer until it fails, or on one crash file. The failure is shrunk, "
        "replayed in\n"
        "new processes, explained and saved as a case. HARNESS is one of:\n\n"
        "  the path of a program that jostle_add_harness() built\n"
        "  the name of one of Jostle's own (docs/harnesses.md)\n"
        "  FILE.py:FUNCTION --engine libfuzzer\n\n"
        "Without --engine, FILE.py and --module NAME use Jostle's own search; add --help for their options.",
        table};
    struct operands operands;
    int status;
    if (options_parse(&usage, take_flags(&request, table, argc, argv), argv, &operands, &status)) {
        if (seconds > 0)
            VEC_PUSH(&request.flags, text_format("-max_total_time=%.0f", seconds < 1 ? 1 : seconds));
        if (runs >= 0)
            VEC_PUSH(&request.flags, text_format("-runs=%ld", runs));
        if (seed >= 0)
            VEC_PUSH(&request.flags, text_format("-seed=%ld", seed));
        if (faults)
            VEC_PUSH(&request.harness.arguments, text_format("--faults=%s", faults));
        if (focus)
            VEC_PUSH(&request.harness.arguments, text_format("--focus=%s", focus));
        if (operands.count == 2 && access(operands.words[1], F_OK) == 0 && !folder_exists(operands.words[1]))
            request.input = operands.words[1];
        for (int i = 1; i < operands.count; i++)
            words_add(&request.folders, operands.words[i]);
        request.harness.name = operands.count ? operands.words[0] : NULL;
        status = request.harness.name && !operands.rest_count
                     ? fuzz(&request)
                     : usage_error("fuzz takes a harness, flags and seed folders; see jostle fuzz --help");
    }
    harness_free(&request.harness);
    words_free(&request.flags);
    words_free(&request.folders);
    return status;
}

// Takes --engine out of the words. Returns its last value, or NULL.
static const char *take_engine(int *argc, char **argv) {
    const char *engine = NULL;
    int kept = 1, at = 1;
    for (; at < *argc && !text_equals(argv[at], "--"); at++)
        if (text_equals(argv[at], "--engine"))
            engine = at + 1 < *argc ? argv[++at] : "";
        else if (text_starts_with(argv[at], "--engine="))
            engine = strchr(argv[at], '=') + 1;
        else
            argv[kept++] = argv[at];
    while (at < *argc)
        argv[kept++] = argv[at++];
    *argc = kept;
    return engine;
}

int command_fuzz(int argc, char **argv) {
    bool has_file = false, has_module = false;
    for (int i = 1; i < argc; i++) {
        has_file |= harness_is_python(argv[i]);
        has_module |= text_starts_with(argv[i], "--module");
    }
    if (!has_file && !has_module)
        return fuzz_with_libfuzzer(argc, argv);
    const char *engine = take_engine(&argc, argv);
    if (!engine || text_equals(engine, "jostle"))
        return fuzz_python(argc, argv);
    if (!text_equals(engine, "libfuzzer"))
        return usage_error("--engine takes jostle or libfuzzer, not '%s'", engine);
    return has_module
               ? usage_error("--module confines each run in a process of its own, which libFuzzer cannot "
                             "give it; leave out --engine")
               : fuzz_with_libfuzzer(argc, argv);
}
