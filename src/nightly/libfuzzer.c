#include "nightly/libfuzzer.h"

#include "exec/driver.h"
#include "nightly/inputs.h"
#include "nightly/job.h"
#include "report/escape.h"
#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_SLICE = 120, MOST_REPEATS = 3, KEPT_OUTPUT = 64 << 10, SHOWN_OUTPUT = 2000 };

// What a command did. It owns both.
struct finished {
    int status;
    json_t *result; // its standard output, or NULL
    char *log;      // the end of its standard error
};

static char *read_end(int fd) {
    struct stat status = {0};
    fstat(fd, &status);
    char *bytes = xalloc(KEPT_OUTPUT);
    ssize_t size =
        pread(fd, bytes, KEPT_OUTPUT, status.st_size > KEPT_OUTPUT ? status.st_size - KEPT_OUTPUT : 0);
    char *text = text_valid_utf8(bytes, size > 0 ? (size_t)size : 0);
    free(bytes);
    close(fd);
    return text;
}

// Frees the command, and adds the harness's own arguments to it first.
static struct finished run_command(const struct target *target, struct words *command) {
    VEC_EACH (word, &target->args)
        words_add(command, *word);
    VEC_PUSH(command, NULL);
    int out = memfd_create("result", MFD_CLOEXEC), log = memfd_create("log", MFD_CLOEXEC);
    struct error error;
    int status = child_run(&(struct child){command->items, target->env.items, target->env.count,
                                           target->folder, .out = out, .err = log},
                           &error);
    if (status < 0)
        dprintf(log, "%s\n", error.text);
    words_free(command);
    char *printed = read_end(out);
    struct finished finished = {status, json_loads(printed, 0, NULL), read_end(log)};
    free(printed);
    return finished;
}

static void finished_free(struct finished *finished) {
    json_decref(finished->result);
    free(finished->log);
}

static bool has_result(const struct finished *finished, struct error *error) {
    return finished->result || fail(error, "%s", text_tail(finished->log, SHOWN_OUTPUT));
}

static struct words jostle_command(const char *name) {
    struct words command = {0};
    words_add(&command, "/proc/self/exe");
    words_add(&command, name);
    words_add(&command, "--json");
    return command;
}

// Adds the stack of the report that has the finding's signature.
static void describe(struct finding *finding, const char *log) {
    struct crash_reports reports = {0};
    triage_text(log, strlen(log), &reports);
    VEC_EACH (report, &reports) {
        char *signature = crash_report_signature(report);
        if (!finding->threads.count && text_equals(signature, finding->signature)) {
            free(finding->message);
            finding->message = xstrdup(report->message);
            VEC_PUSH(&finding->threads, (struct thread_at_failure){.failed = true,
                                                                   .at = {0, stack_copy(&report->native),
                                                                          stack_copy(&report->python)}});
        }
        free(signature);
    }
    crash_reports_free(&reports);
    finding->output = xstrdup(log);
    finding->is_harness = true;
}

// `printed` is the finding as a command's --json gave it.
static bool save(const struct task *task, const json_t *printed, const char *input, const char *log,
                 const char *out, struct error *error) {
    struct finding *finding = finding_from_json(printed);
    describe(finding, log);
    bool is_saved = case_save(out, finding, &task->target, &(struct plan){0}, &(struct plan){0}, error) &&
                    input_copy(input, finding->folder, CASE_INPUT, error);
    finding_free(finding);
    return is_saved;
}

// An ordinary case that was made from a crash file. The night goes on replaying the file itself.
static bool save_case(const struct saved_case *saved, const char *out, struct error *error) {
    struct finding *finding = finding_copy(saved->finding);
    char *input = text_format("%s/" CASE_INPUT, finding->folder);
    struct plan original = {0};
    finding->is_harness = true;
    bool is_saved = plan_read(&original, input, error) &&
                    case_save(out, finding, &saved->target, &saved->plan, &original, error) &&
                    input_copy(input, finding->folder, CASE_INPUT, error);
    plan_free(&original);
    finding_free(finding);
    free(input);
    return is_saved;
}

// `printed` is a finding of `jostle fuzz --json`.
static bool save_found(const struct task *task, json_t *printed, const char *log, const char *out,
                       struct error *error) {
    struct saved_case saved;
    struct error no_case;
    char *input = xstrdup(json_get_text(printed, "case", ""));
    bool is_case = case_load(&saved, input, &no_case) &&
                   text_equals(saved.finding->signature, json_get_text(printed, "signature", NULL));
    json_object_del(printed, "case");
    json_object_del(printed, "case_folder");
    bool is_saved = is_case ? save_case(&saved, out, error) : save(task, printed, input, log, out, error);
    case_free(&saved);
    free(input);
    return is_saved;
}

bool harness_recheck(struct task *task, const struct saved_case *saved, const char *out, bool *fails,
                     struct error *error) {
    char *folder = path_absolute(saved->finding->folder), *input = text_format("%s/" CASE_INPUT, folder);
    struct words command = jostle_command("replay");
    const char *const words[] = {input, "--times=3", "--harness", task->target.path, "--"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words_add(&command, words[i]);
    struct finished replay = run_command(&task->target, &command);
    bool works = has_result(&replay, error);
    const char *signature = json_get_text(replay.result, "signature", NULL);
    *fails = text_equals(signature, saved->finding->signature);
    if (works && *fails && saved->target.form == FORM_HARNESS) {
        works = save_case(saved, out, error);
    } else if (works && signature) { // A failure of another kind is a finding too.
        json_t *finding =
            json_pack("{so ss sO?}", "kind", json_stringn(signature, strcspn(signature, " ")), "signature",
                      signature, "replays", json_object_get(replay.result, "replays"));
        works = save(task, finding, input, replay.log, out, error);
        json_decref(finding);
    }
    finished_free(&replay);
    free(folder);
    free(input);
    return works;
}

// The caller frees it. Commands run in the config's folder.
static char *own_path(const struct task *task, const char *name) {
    char *folder = path_absolute(task->folder), *path = text_format("%s/%s", folder, name);
    free(folder);
    return path;
}

static bool gather_inputs(struct task *task, const char *corpus, struct error *error) {
    int lock = store_lock(task->night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    char *kept = store_corpus(task->night, task->job), *seeds = job_seeds(task->night->config, task->job);
    bool works = inputs_copy(kept, corpus, error) && (!seeds || inputs_copy(seeds, corpus, error));
    close(lock);
    free(kept);
    free(seeds);
    return works;
}

// One start of libFuzzer. Slices are short, so that a kill loses little of the count of time spent.
static bool fuzz_slice(struct task *task, json_t *signatures, int *repeats, struct error *error) {
    json_int_t attempt = task->record->attempts + 1, runs = task->record->runs;
    uint64_t seed =
        hash_pair(hash_pair(task->target.seed, (uint64_t)task->options->shard), (uint64_t)attempt);
    struct words command = jostle_command("fuzz");
    words_add(&command, task->target.path);
    VEC_PUSH(&command, own_path(task, "corpus"));
    words_add(&command, "--out");
    VEC_PUSH(&command, own_path(task, "fuzz"));
    VEC_PUSH(&command, text_format("--seed=%d", (int)(seed % INT32_MAX) + 1));
    VEC_PUSH(&command, text_format("--time=%.0f", fmax(fmin(task_seconds_left(task), LONGEST_SLICE), 1)));
    if (task->runs)
        VEC_PUSH(&command, text_format("--runs=%lld", task->runs - runs));
    struct finished fuzzed = run_command(&task->target, &command);
    json_t *finding = json_array_get(json_object_get(fuzzed.result, "findings"), 0);
    const char *signature = json_get_text(finding, "signature", NULL);
    json_int_t made = json_get_integer(fuzzed.result, "runs", 0);
    bool works = has_result(&fuzzed, error), is_repeat = signature && json_object_get(signatures, signature);
    *repeats = is_repeat || (!signature && !made) ? *repeats + 1 : 0;
    if (signature && !is_repeat) {
        char *out = text_format("%s/search/%lld", task->folder, attempt);
        json_object_set_new(signatures, signature, json_true());
        task_say(task, "found", signature);
        works = save_found(task, finding, fuzzed.log, out, error);
        free(out);
    }
    task->record->attempts = attempt;
    task->record->runs += made;
    finished_free(&fuzzed);
    return works && task_save(task, error) && (!drivers_interrupted || fail(error, "interrupted"));
}

bool harness_search(struct task *task, struct error *error) {
    char *corpus = own_path(task, "corpus");
    json_t *signatures = json_object();
    bool works = gather_inputs(task, corpus, error);
    for (int repeats = 0; works && repeats < MOST_REPEATS;) {
        long runs = task->record->runs;
        if ((task->runs && runs >= task->runs) || (runs && task_seconds_left(task) < 1))
            break;
        works = fuzz_slice(task, signatures, &repeats, error);
    }
    json_decref(signatures);
    free(corpus);
    return works;
}

bool harness_survey(struct task *task, struct error *error) {
    char *corpus = own_path(task, "corpus"), *minimal = own_path(task, "minimal"),
         *work = own_path(task, "fuzz"),
         *grown = text_format("%s/%s/corpus", work, path_name(task->target.path));
    struct words command = {0}, all = {0}, needed = {0};
    path_remove(minimal);
    bool works = inputs_copy(grown, corpus, error) && folder_make(minimal, error) && folder_make(work, error);
    words_add(&command, task->target.path);
    words_add(&command, "-merge=1");
    words_add(&command, "-timeout=25");
    VEC_PUSH(&command, text_format("-artifact_prefix=%s/", work));
    words_add(&command, minimal);
    words_add(&command, corpus);
    struct finished merged = run_command(&task->target, &command);
    json_t *inputs = json_object(), *notes = json_array();
    inputs_list(minimal, &needed);
    if (merged.status == 0 && needed.count)
        inputs_list(corpus, &all);
    else if (merged.status != 0)
        json_array_append_new(notes,
                              json_string("libFuzzer's merge failed, so the corpus was not minimized."));
    VEC_EACH (name, &all)
        json_object_set_new(inputs, *name, json_false());
    VEC_EACH (name, &needed)
        json_object_set_new(inputs, *name, json_true());
    json_t *record = json_pack("{si so so}", "format", SURVEY_FORMAT, "inputs", inputs, "notes", notes);
    char *path = own_path(task, "survey.json");
    works = works && inputs_copy(minimal, corpus, error) && json_write(path, record, error);
    path_remove(minimal);
    if (works)
        path_remove(work);
    json_decref(record);
    finished_free(&merged);
    words_free(&all);
    words_free(&needed);
    char *owned[] = {corpus, minimal, work, grown, path};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    return works;
}
