#include "nightly/task.h"

#include "search/exec/driver.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

#define SAVE_PERIOD 1.0
#define LONGEST_CAMPAIGN 1e9

double task_seconds_left(const struct task *task) {
    return task->budget - (clock_seconds() - task->began);
}

bool task_owns(const struct task *task, const char *name) {
    return (long)(hash_word(hash_text(name)) % (uint64_t)task->options->shards) == task->options->shard;
}

bool task_save(struct task *task, struct error *error) {
    task->last_saved = clock_seconds();
    json_object_set_new(task->record, "seconds", json_real(task->last_saved - task->began));
    return json_write(task->progress_path, task->progress, error);
}

static void count_runs(struct task *task, const struct campaign *campaign) {
    json_object_set_new(task->record, "runs",
                        json_integer(task->earlier_runs + campaign_summary(campaign)->runs));
}

static void on_progress(const struct campaign *campaign, void *context) {
    struct task *task = context;
    struct error reported_at_the_end;
    count_runs(task, campaign);
    if (clock_seconds() - task->last_saved >= SAVE_PERIOD)
        task_save(task, &reported_at_the_end);
}

static void on_finding(const json_t *finding, const char *path, void *context) {
    const struct task *task = context;
    (void)path;
    fputs("  found     ", task->night->out);
    text_print_inert(task->night->out, json_get_text(finding, "signature", ""));
    fputc('\n', task->night->out);
    fflush(task->night->out);
}

bool task_campaign(struct task *task, struct target *target, struct campaign_options *options,
                   struct campaign **campaign, struct error *error) {
    options->began = clock_seconds();
    options->seconds = fmin(options->seconds, LONGEST_CAMPAIGN);
    options->jobs = task->options->processes;
    options->on_progress = on_progress;
    options->on_finding = on_finding;
    options->context = task;
    task->earlier_runs = (long)(json_get_integer(task->record, "runs", 0) & INT64_MAX / 2);
    *campaign = campaign_create(target, options);
    bool works = campaign_run(*campaign, error);
    count_runs(task, *campaign);
    return works && (!drivers_interrupted || fail(error, "interrupted"));
}
