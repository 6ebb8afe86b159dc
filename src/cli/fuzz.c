#include "cli/commands.h"
#include "cli/harness.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

enum { CONFIRMING_REPLAYS = 10 };

// Harnesses in Python, and the one that needs no code.
__attribute__((weak)) int fuzz_python(int argc, char **argv);

struct fuzzing {
    struct harness harness;
    struct words flags, folders; // for libFuzzer
    const char *out;
    bool is_json;
};

static bool is_for_python(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (text_starts_with(argv[i], "--module") ||
            (argv[i][0] != '-' && (text_ends_with(argv[i], ".py") || strstr(argv[i], ".py:"))))
            return true;
    return false;
}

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
    text_append(&command, "%s%s", harness->fixed ? " --fixed" : "", harness->arguments.count ? " --" : "");
    VEC_EACH (word, &harness->arguments)
        append_word(&command, " ", *word);
    return command;
}

static bool confirm(const struct fuzzing *request, struct harness_run *run, double seconds, json_t *findings,
                    struct error *error) {
    int failed;
    if (!harness_replay(&request->harness, run->artifact, CONFIRMING_REPLAYS, run, &failed, error))
        return false;
    char *command = replay_command(&request->harness, run->artifact);
    char *summary =
        text_format("\nfound   %s    run %ld, %.1f s, replays %d/%d\n%sreplay  %s\n", run->signature,
                    run->runs, seconds, failed, CONFIRMING_REPLAYS,
                    failed ? "" : "note    not replayable: it needs what earlier inputs left\n", command);
    text_print_inert(request->is_json ? stderr : stdout, summary);
    json_array_append_new(findings,
                          json_pack("{so so so sI sf s{si si}}", "kind", json_text(run->kind), "signature",
                                    json_text(run->signature), "case", json_text(run->artifact), "first_run",
                                    (json_int_t)run->runs, "first_seconds", seconds, "replays", "failed",
                                    failed, "tried", CONFIRMING_REPLAYS));
    free(summary);
    free(command);
    return true;
}

static bool make_words(const struct fuzzing *request, struct words *words, struct error *error) {
    char *folder = text_format("%s/%s", request->out, path_name(request->harness.program));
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
        made = made && (folder_exists(*seeds) ||
                        fail(error, "%s is not a folder of seeds; `jostle replay` runs one file", *seeds));
        words_add(words, *seeds);
    }
    free(corpus);
    free(folder);
    return made;
}

static int fuzz(struct fuzzing *request) {
    struct words words = {0};
    struct harness_run run = {0};
    struct error error;
    json_t *findings = json_array();
    double began = clock_seconds();
    bool ran = harness_find(&request->harness, &error) && make_words(request, &words, &error) &&
               harness_run(&request->harness, &words, true, &run, &error);
    double seconds = clock_seconds() - began;
    if (ran && run.signature)
        ran = run.artifact ? confirm(request, &run, seconds, findings, &error)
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
    words_free(&words);
    return status;
}

int command_fuzz(int argc, char **argv) {
    if (is_for_python(argc, argv))
        return fuzz_python ? fuzz_python(argc, argv) : usage_error("this build has no Python harnesses");
    struct fuzzing request = {.out = "jostle-out"};
    double seconds = 0;
    long runs = -1, seed = -1;
    const struct option table[] = {
        {"--time", "SECONDS", "stop after this long (default: 60)", .seconds = &seconds},
        {"--runs", "N", "stop after this many inputs", .count = &runs},
        {"--seed", "N", "for the mutator; 0 picks one", .count = &seed},
        {"--out", "DIR", "where the corpus and crash files go (default: jostle-out)", .text = &request.out},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &request.is_json},
        HARNESS_OPTIONS(request.harness),
        {0},
    };
    const struct usage usage = {
        "fuzz HARNESS [OPTIONS] [-LIBFUZZER_FLAG=VALUE...] [--HARNESS_OPTION=VALUE...] [SEED_FOLDER...]",
        "Runs a harness until it fails, and replays the failure in new processes. HARNESS is one of:\n\n"
        "  allocator, gc-tracking, finalizer, engine-callbacks, signal-sampling, graph-teardown\n"
        "  the path of a program that jostle_add_harness() built\n"
        "  FILE.py, or --module NAME for a module with no harness; add --help for their options",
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
