#include "nightly/audit.h"

#include "audit/report.h"
#include "exec/driver.h"
#include "nightly/job.h"
#include "report/wording.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 30 };
#define LEAST_PART 0.2 // of the job's time, whatever the known cases took

static bool copy_memory(const char *from, const char *to, struct error *error) {
    static const char *const names[] = {"learned.jsonl", "tried.bin", "audit.json"};
    bool works = true;
    for (size_t i = 0; works && i < COUNT_OF(names); i++) {
        struct error absent;
        size_t size;
        char *source = text_format("%s/%s", from, names[i]), *copy = text_format("%s/%s", to, names[i]),
             *bytes = file_read(source, LARGEST_FILE, &size, &absent);
        works = !bytes || (folder_make(to, error) && file_write(copy, bytes, size, error));
        free(bytes);
        free(source);
        free(copy);
    }
    return works;
}

// Each shard has its own part of the pairs, and so its own memory. The caller frees the path.
static char *kept_memory(const struct night *night, const struct job *job, long shard) {
    char *path = store_corpus(night, job);
    text_append(&path, "/audit-%ld", shard);
    return path;
}

bool audit_keep(const struct night *night, const struct job *job, const char *shard_folder, long shard,
                struct error *error) {
    char *own = text_format("%s/%s/memory", shard_folder, job->name), *kept = kept_memory(night, job, shard);
    bool works = copy_memory(own, kept, error);
    free(own);
    free(kept);
    return works;
}

// The audit gets a copy, so that a merge can go on meanwhile. One that was cut off has its copy already.
static bool fetch_memory(const struct task *task, const char *own, struct error *error) {
    int lock = store_lock(task->night, KEPT_LOCK, error);
    char *kept = kept_memory(task->night, task->job, task->options->shard + 1);
    bool works = lock >= 0 && (folder_exists(own) || copy_memory(kept, own, error));
    close(lock);
    free(kept);
    return works;
}

static void on_finding(const struct audit_finding *finding, void *context) {
    char *about = audit_finding_text(finding),
         *text = text_format("%s (%s)", finding->finding->signature, about);
    task_say(context, "found", text);
    free(text);
    free(about);
}

static bool run_audit(struct task *task, struct error *error) {
    char *memory = text_format("%s/memory", task->folder),
         *out = text_format("%s/search/%ld", task->folder, ++task->record->attempts);
    struct words tests = {0};
    job_tests(task->night->config, task->job, &tests);
    struct audit *audit = audit_create(&(struct audit_options){
        .module = task->target.path,
        .target = &task->target,
        .tests = &tests,
        .began = clock_seconds(),
        .seconds = fmin(fmax(task_seconds_left(task), task->budget * LEAST_PART), 1e9),
        .runs = task->runs,
        .jobs = task->options->processes,
        .shard = task->options->shard,
        .shards = task->options->shards,
        .out = out,
        .memory = memory,
        .cases_are_elsewhere = true,
        .leaves_out_changed = task->job->settings->of[KEY_NO_CHANGED].number > 0,
        .on_finding = on_finding,
        .context = task});
    bool works = true;
    VEC_EACH (path, &tests)
        works = works && (access(*path, R_OK) == 0 || fail(error, "tests: %s cannot be read", *path));
    works = works && task_save(task, error) && fetch_memory(task, memory, error) && audit_run(audit, error);
    const struct audit_summary *summary = audit_summary(audit);
    task->record->runs += summary->record.runs;
    if (works) {
        char *reach = audit_reach_text(summary), *page = text_format("%s/audit.html", summary->folder);
        task_say(task, "called", reach);
        task_say(task, "table", page);
        free(reach);
        free(page);
    }
    audit_free(audit);
    words_free(&tests);
    free(memory);
    free(out);
    return works && (!drivers_interrupted || fail(error, "interrupted"));
}

bool audit_search(struct task *task, struct error *error) {
    return task->record->searched = task->record->searched || run_audit(task, error);
}
