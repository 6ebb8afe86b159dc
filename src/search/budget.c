#include "search/budget.h"

#include "util/clock.h"

#include <math.h>
#include <string.h>

#define LONGEST_TRACE 0.25    // of the campaign
#define LEAST_TRACE_LIMIT 1.0 // in seconds; even a small trace may take this on a busy machine
// Traces get as much time as plain runs have had, and this part of the campaign in advance. So a cheap trace
// comes at once, and a dear one after plain runs.
#define TRACE_ADVANCE 0.15
// Runs that each take more than this part of the campaign likewise get as much as the shorter ones have had.
#define LONG_RUN 0.04
#define FIRST_TRACE_IN_RUNS 8 // a guess, until one has been timed

#define SLOW_RUN 0.025 // In seconds. In a quicker run it matters little where a choice lies.
#define LEAST_OVERRUN \
    0.1 // In seconds. Quicker runs are charged by estimate, so that a seed gives one search.
#define RUN_OVERHEAD 0.01    // in seconds, for the fork and the page faults that follow it
#define SHORTEST_LENGTH 0.03 // or the end of a run would get all the time
// A run that is quicker than usual is ranked by its true length only if this few usual ones fit in the
// campaign. With time for many, it matters more which choice is promising than which is cheap.
#define FEW_RUNS 10

void budget_start(struct budget *budget, double seconds, double baseline_seconds) {
    *budget = (struct budget){seconds, FIRST_TRACE_IN_RUNS * baseline_seconds};
}

void budget_free(struct budget *budget) {
    VEC_FREE(&budget->milestones);
}

static int by_age(const void *left, const void *right) {
    const struct checkpoint_mark *first = left, *second = right;
    return (first->age > second->age) - (first->age < second->age);
}

// The checkpoints that the first run left. Every other driver comes to have much the same.
static void note_milestones(struct budget *budget, const struct observation *baseline) {
    const struct result *result = &baseline->channel->result;
    budget->whole = budget->usual =
        (double)(result->processor_time + result->saved_time) / 1e9 + RUN_OVERHEAD;
    struct checkpoint_mark marks[MAX_CHECKPOINTS];
    size_t count = budget->whole > SLOW_RUN ? result->checkpoint_count % (MAX_CHECKPOINTS + 1) : 0;
    memcpy(marks, baseline->channel->checkpoints, sizeof marks);
    qsort(marks, count, sizeof *marks, by_age);
    struct milestone here = {0};
    const struct event *event = baseline->events, *end = event + baseline->event_count;
    for (const struct checkpoint_mark *mark = marks; mark < marks + count; mark++) {
        for (; event < end && event < baseline->events + mark->event_count; event++) {
            if (event->thread < MAX_COUNTED_THREADS)
                here.steps[event->thread] = event->step;
            here.is_concurrent |= event->thread != 0;
        }
        here.age = fmin((double)mark->age / 1e9, budget->whole - RUN_OVERHEAD);
        VEC_PUSH(&budget->milestones, here);
        budget->usual = here.is_concurrent ? budget->usual : budget->whole - here.age;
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
    else if (seconds > LONG_RUN * budget->seconds)
        budget->long_seconds += seconds;
    else
        budget->plain_seconds += seconds;
}

double budget_trace_limit(const struct budget *budget) {
    return budget->seconds > 0 ? fmax(LONGEST_TRACE * budget->seconds, LEAST_TRACE_LIMIT) : 0;
}

bool budget_allows_trace(const struct budget *budget) {
    double limit = budget_trace_limit(budget), advance = TRACE_ADVANCE * budget->seconds;
    // One that will be cut off shows little, and must not go before the long runs that are waiting.
    double had = budget->plain_seconds + (budget->next_trace < limit ? budget->long_seconds : 0);
    return budget->seconds <= 0 || budget->traced_seconds + fmin(budget->next_trace, limit) <= had + advance;
}

double budget_overrun(const struct budget *budget, const struct observation *observation) {
    const struct proposal *proposal = observation->proposal;
    double seconds = (double)observation->channel->result.processor_time / 1e9;
    if (budget->seconds <= 0 || is_traced(proposal) || seconds < LEAST_OVERRUN)
        return 0;
    double duration = seconds / budget->usual;
    return duration > 2 * proposal->duration ? duration - proposal->duration : 0;
}

bool budget_allows_length(const struct budget *budget, double length) {
    double seconds = length * budget->usual;
    return seconds <= LONG_RUN * budget->seconds ||
           budget->long_seconds + seconds <= budget->plain_seconds + TRACE_ADVANCE * budget->seconds;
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

double budget_length_for_ranking(const struct budget *budget, double length) {
    return length < 1 ? pow(length, fmin(FEW_RUNS * budget->usual / budget->seconds, 1)) : length;
}
