#include "nightly/task.h"

#include "exec/driver.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

#define SAVE_PERIOD 1.0
#define LONGEST_CAMPAIGN 1e9

// A switch seldom reaches code that no other run does, and a fault often.
enum { MOST_FIRST_SWITCHES = 100 };

void task_free(struct task *task) {
    VEC_EACH (plan, &task->first_faults)
        plan_free(plan);
    VEC_EACH (plan, &task->first_switches)
        plan_free(plan);
    VEC_FREE(&task->first_faults);
    VEC_FREE(&task->first_switches);
    counter_free(&task->acted);
    target_free(&task->target);
    free(task->folder);
}

double task_seconds_left(const struct task *task) {
    return task->budget - (clock_seconds() - task->began);
}

bool task_owns(const struct task *task, const char *name) {
    return (long)(hash_word(hash_text(name)) % (uint64_t)task->options->shards) == task->options->shard;
}

bool task_save(struct task *task, struct error *error) {
    task->last_saved = clock_seconds();
    task->record->seconds = task->last_saved - task->began;
    return schema_write_file(&shard_progress_schema, task->progress, task->progress_path, SHARD_FORMAT,
                             error);
}

static void count_runs(struct task *task, const struct campaign *campaign) {
    task->record->runs = task->earlier_runs + campaign_summary(campaign)->record.runs;
}

static void on_progress(const struct campaign *campaign, void *context) {
    struct task *task = context;
    struct error reported_at_the_end;
    count_runs(task, campaign);
    if (clock_seconds() - task->last_saved >= SAVE_PERIOD)
        task_save(task, &reported_at_the_end);
}

void task_say(const struct task *task, const char *label, const char *text) {
    fprintf(task->night->out, "  %-9s ", label);
    text_print_inert(task->night->out, text);
    fputc('\n', task->night->out);
    fflush(task->night->out);
}

static void on_finding(const struct finding *finding, void *context) {
    task_say(context, "found", finding->signature);
}

static void on_dull_run(const struct plan *plan, const struct channel *channel, void *context) {
    struct task *task = context;
    bool is_first = false, is_fault = plan_levers(plan) & ~LEVER_BIT(LEVER_SCHEDULE);
    __typeof__(task->first_faults) *firsts = is_fault ? &task->first_faults : &task->first_switches;
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        const struct applied *applied = &channel->applied[i];
        if (applied->index < plan->choices.count)
            is_first |= !counter_add(&task->acted,
                                     hash_pair(plan->choices.items[applied->index].kind, applied->site));
    }
    if (is_first && firsts->count == (is_fault ? MAX_SURVEYED_TAPES : MOST_FIRST_SWITCHES)) {
        task->losses.of[LIMIT_SURVEYED_TAPES]++;
    } else if (is_first) {
        VEC_PUSH(firsts, (struct plan){0});
        plan_copy(&firsts->items[firsts->count - 1], plan);
    }
}

bool task_campaign(struct task *task, struct target *target, struct campaign_options *options,
                   struct campaign **campaign, struct error *error) {
    options->began = clock_seconds();
    options->seconds = fmin(options->seconds, LONGEST_CAMPAIGN);
    options->jobs = task->options->processes;
    options->on_progress = on_progress;
    options->on_finding = on_finding;
    options->on_dull_run = options->corpus ? on_dull_run : NULL;
    options->context = task;
    task->earlier_runs = task->record->runs;
    *campaign = campaign_create(target, options);
    bool works = campaign_run(*campaign, error);
    count_runs(task, *campaign);
    return works && (!drivers_interrupted || fail(error, "interrupted"));
}
