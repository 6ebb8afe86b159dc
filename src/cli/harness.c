#include "cli/harness.h"

#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

// An input was found in a process whose caches were warm, so a replay repeats it, as ClusterFuzz does.
#define REPLAY_RUNS "-runs=10"
// A report starts with what names the failure, so a longer one loses nothing that is read here.
enum { MOST_REPORT_BYTES = 4 << 20 };
// libFuzzer's exit statuses.
enum { STATUS_TIMEOUT = 70, STATUS_OUT_OF_MEMORY = 71, STATUS_INTERRUPTED = 72 };

void harness_run_free(struct harness_run *run) {
    free(run->artifact);
    free(run->kind);
    free(run->signature);
    *run = (struct harness_run){0};
}

static void make_command(struct words *command, const struct harness *harness, const struct words *words) {
    const struct target *target = &harness->target;
    words_add(command, target->path);
    if (target->python) {
        VEC_PUSH(command, text_format("--python=%s", target->python));
        VEC_PUSH(command, text_format("--libpython=%s", target->libpython));
    }
    VEC_EACH (word, &target->args)
        words_add(command, *word);
    VEC_EACH (word, words)
        words_add(command, *word);
    VEC_PUSH(command, NULL);
}

static void read_line(struct harness_run *run, const char *line) {
    static const char saved[] = "Test unit written to ", counted[] = "stat::number_of_executed_units:",
                      earlier[] = "jostle: going on in a new process after ";
    const char *path = strstr(line, saved);
    run->began |= text_starts_with(line, "INFO: Seed: ");
    if (path && !text_starts_with(path_name(path), "slow-unit-")) {
        free(run->artifact);
        path += strlen(saved);
        run->artifact = text_format("%.*s", (int)strcspn(path, "\n"), path);
    }
    if (text_starts_with(line, counted))
        run->runs += strtol(line + strlen(counted), NULL, 10);
    if (text_starts_with(line, earlier))
        run->runs += strtol(line + strlen(earlier), NULL, 10);
}

// Returns what was printed since libFuzzer's last line of progress.
static char *read_output(FILE *in, bool shows, struct harness_run *run) {
    char *report = xalloc(MOST_REPORT_BYTES + 1), *line = NULL;
    size_t used = 0, capacity = 0;
    while (getline(&line, &capacity, in) > 0) {
        size_t length = strlen(line);
        if (shows)
            text_print_inert(stderr, line);
        read_line(run, line);
        if (line[0] == '#' && strstr(line, " exec/s") && !run->artifact)
            used = 0;
        else if (used + length <= MOST_REPORT_BYTES)
            used = (size_t)(stpcpy(report + used, line) - report);
    }
    report[used] = '\0';
    free(line);
    return report;
}

static void name_failure(struct harness_run *run, const char *output) {
    struct crash_reports reports = {0};
    triage_text(output, strlen(output), &reports);
    // A traceback or a fatal error of Python's may come before the sanitizer's report of it.
    const struct crash_report *chosen = reports.count ? reports.items : NULL;
    VEC_EACH (report, &reports)
        if (text_ends_with(report->format, "Sanitizer")) {
            chosen = report;
            break;
        }
    const char *by_status = kind_name(run->status == STATUS_TIMEOUT         ? KIND_TIMEOUT
                                      : run->status == STATUS_OUT_OF_MEMORY ? KIND_OUT_OF_MEMORY
                                                                            : KIND_EXIT);
    bool is_limit = run->status == STATUS_TIMEOUT || run->status == STATUS_OUT_OF_MEMORY;
    run->kind = xstrdup(chosen && !is_limit ? chosen->kind : by_status);
    run->signature = chosen && !is_limit ? crash_report_signature(chosen) : xstrdup(by_status);
    crash_reports_free(&reports);
}

bool harness_run(const struct harness *harness, const struct words *words, bool shows,
                 struct harness_run *run, struct error *error) {
    *run = (struct harness_run){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(error, "cannot start a process: %s", strerror(errno));
    struct words command = {0};
    make_command(&command, harness, words);
    pid_t pid = child_start(&(struct child){command.items, .out = ends[1], .err = ends[1]}, error);
    words_free(&command);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    sighandler_t former = signal(SIGINT, SIG_IGN); // Ctrl-C reaches libFuzzer, which ends in good order.
    FILE *in = fdopen(ends[0], "r");
    char *output = in ? read_output(in, shows, run) : xstrdup("");
    if (in)
        fclose(in);
    run->status = child_wait(pid);
    signal(SIGINT, former);
    if (run->began && run->status && run->status != STATUS_INTERRUPTED)
        name_failure(run, output);
    if (!run->began && !shows)
        text_print_inert(stderr, output);
    free(output);
    return run->began || fail(error, "%s did not start as a libFuzzer harness", harness->target.path);
}

static void replay_words(const char *file, struct words *words) {
    words_add(words, REPLAY_RUNS);
    words_add(words, "-timeout=25");
    VEC_PUSH(words, path_absolute(file)); // so that no name is taken for a flag
}

bool harness_replay(const struct harness *harness, const char *file, int times, struct harness_run *first,
                    int *failed, struct error *error) {
    struct words words = {0};
    replay_words(file, &words);
    bool ran = true;
    for (*failed = 0; ran && times--;) {
        struct harness_run run;
        ran = harness_run(harness, &words, !first->signature, &run, error);
        *failed += run.signature && (!first->signature || text_equals(run.signature, first->signature));
        if (first->signature) {
            harness_run_free(&run);
        } else {
            harness_run_free(first);
            *first = run;
        }
    }
    words_free(&words);
    return ran;
}

static int debug(const struct harness *harness, const char *file) {
    static const char *const start[] = {"gdb",   "-q",
                                        "-ex",   "handle all nostop noprint pass",
                                        "-ex",   "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop print",
                                        "-ex",   "set print thread-events off",
                                        "-ex",   "break jostle_harness_failed",
                                        "-ex",   "run",
                                        "--args"};
    struct words command = {0}, words = {0};
    for (size_t i = 0; i < COUNT_OF(start); i++)
        words_add(&command, start[i]);
    replay_words(file, &words);
    make_command(&command, harness, &words);
    execvp(command.items[0], command.items);
    words_free(&words);
    words_free(&command);
    return usage_error("cannot run gdb: %s", strerror(errno));
}

static int replay_and_print(const struct harness *harness, const char *file, int times, bool is_json) {
    struct harness_run first = {0};
    struct error error;
    int failed, status;
    if (harness_replay(harness, file, times, &first, &failed, &error)) {
        FILE *out = is_json ? stderr : stdout;
        if (first.signature) {
            text_print_inert(out, first.signature);
            fputc('\n', out);
        }
        fprintf(out, "failed again in %d of %d %s\n", failed, times, times == 1 ? "replay" : "replays");
        if (failed)
            fputs(
                "To shrink and explain it, give the file to `jostle fuzz HARNESS`, which makes it a case.\n",
                out);
        json_t *result = json_pack("{so s{si si}}", "signature", json_text(first.signature), "replays",
                                   "failed", failed, "tried", times);
        if (is_json)
            json_print(result);
        json_decref(result);
        status = failed ? EXIT_FINDING : EXIT_CLEAN;
    } else {
        status = usage_error("%s", error.text);
    }
    harness_run_free(&first);
    return status;
}

int replay_with_harness(struct harness *harness, const struct operands *operands, int times, bool gdb,
                        bool is_json) {
    if (operands->count != 1)
        return usage_error("replay --harness takes one file that libFuzzer saved");
    const char *file = operands->words[0];
    if (folder_exists(file) || access(file, R_OK) != 0)
        return usage_error("%s is not a file that can be read; give a crash file of libFuzzer's", file);
    for (int i = 0; i < operands->rest_count; i++)
        words_add(&harness->arguments, operands->rest[i]);
    struct error error;
    int status = !harness_find(harness, &error) ? usage_error("%s", error.text)
                 : gdb                          ? debug(harness, file)
                                                : replay_and_print(harness, file, times, is_json);
    harness_free(harness);
    return status;
}
