#include "search/budget.h"

#include "util/clock.h"

#include <math.h>

#define LONGEST_TRACE 0.25    // of the campaign
#define LEAST_TRACE_LIMIT 1.0 // in seconds; even a small trace may take this on a busy machine
// Traces get as much time as plain runs have had, and this part of the campaign in advance. So a cheap trace
// comes at once, and a dear one after plain runs.
#define TRACE_ADVANCE 0.15
#define FIRST_TRACE_IN_RUNS 8 // a guess, until one has been timed

#define SLOW_RUN 0.1          // In seconds. In a quicker run it matters little where a choice lies.
#define RUN_OVERHEAD 0.01     // in seconds, for the fork and the page faults that follow it
#define SHORTEST_LENGTH 0.125 // or the end of a run would get all the time

void budget_start(struct budget *budget, double seconds, double baseline_seconds) {
    *budget = (struct budget){seconds, FIRST_TRACE_IN_RUNS * baseline_seconds};
}

void budget_free(struct budget *budget) {
    VEC_FREE(&budget->milestones);
}

static struct milestone milestone_at(const struct observation *baseline, const struct checkpoint_mark *mark) {
    struct milestone milestone = {(double)mark->age / 1e9};
    for (size_t i = 0; i < mark->event_count && i < baseline->event_count; i++) {
        const struct event *event = &baseline->events[i];
        if (event->thread < MAX_COUNTED_THREADS)
            milestone.steps[event->thread] = event->step;
        // A checkpoint is made at the very point at which a second thread can first run.
        milestone.is_concurrent |=
            event->thread || (__builtin_popcount(event->runnable) > 1 && i + 1 < mark->event_count);
    }
    return milestone;
}

static void note_milestones(struct budget *budget, const struct observation *baseline) {
    const struct channel *channel = baseline->channel;
    budget->whole = budget->usual = (double)channel->result.processor_time / 1e9 + RUN_OVERHEAD;
    for (uint32_t i = 0;
         budget->whole > SLOW_RUN && i < channel->result.checkpoint_count && i < MAX_CHECKPOINTS; i++) {
        struct milestone milestone = milestone_at(baseline, &channel->checkpoints[i]);
        milestone.age = fmin(fmax(milestone.age, 0), budget->whole - RUN_OVERHEAD);
        VEC_PUSH(&budget->milestones, milestone);
        if (!milestone.is_concurrent)
            budget->usual = fmin(budget->usual, budget->whole - milestone.age);
    }
    budget->next_trace *= budget->usual / budget->whole;
}

void budget_observe(struct budget *budget, const struct observation *observation) {
    if (budget->seconds <= 0)
        return;
    if (is_baseline(observation)) {
        note_milestones(budget, observation);
        return;
    }
    double seconds = clock_seconds() - observation->proposal->began;
    if (is_traced(observation->proposal))
        budget->traced_seconds += budget->next_trace = seconds;
    else
        budget->plain_seconds += seconds;
}

double budget_trace_limit(const struct budget *budget) {
    return budget->seconds > 0 ? fmax(LONGEST_TRACE * budget->seconds, LEAST_TRACE_LIMIT) : 0;
}

bool budget_allows_trace(const struct budget *budget) {
    return budget->seconds <= 0 ||
           budget->traced_seconds + fmin(budget->next_trace, budget_trace_limit(budget)) <=
               budget->plain_seconds + TRACE_ADVANCE * budget->seconds;
}

// An estimate of what the driver decides; see runtime/process/checkpoint.c.
static bool comes_after(const struct choice *choice, const struct milestone *milestone) {
    uint32_t reached = choice->thread < MAX_COUNTED_THREADS ? milestone->steps[choice->thread] : 0,
             step = choice->pc.module ? choice->since : choice->step;
    if (choice_kind_has(choice->kind, CHOICE_FOR_THREAD))
        return choice->thread && !reached;
    if (!choice_has_step(choice))
        return choice->kind == CHOICE_NONE || choice_kind_has(choice->kind, CHOICE_AT_END);
    return step ? step > reached : choice_lever(choice->kind) == LEVER_SCHEDULE && !milestone->is_concurrent;
}

double budget_length_of(const struct budget *budget, const struct choice *choices, size_t count) {
    double saved = 0;
    VEC_EACH (milestone, &budget->milestones) {
        size_t later = 0;
        while (later < count && comes_after(&choices[later], milestone))
            later++;
        if (later == count)
            saved = fmax(saved, milestone->age);
    }
    return budget->milestones.count ? fmax((budget->whole - saved) / budget->usual, SHORTEST_LENGTH) : 1;
}
