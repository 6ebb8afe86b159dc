// Tells a run that gets on from one whose threads only repeat themselves. News is a scheduling point at a
// site that no thread has been at, computing that we cannot follow, or an event from outside.
#pragma once

#include "runtime/sched/sched.h"

enum { LONG_ROUTINE = 1 << 13 }; // in points

struct repetition {
    uint64_t news;         // how much there has been
    uint64_t since;        // `scheduler.points` at the latest
    uint64_t sites;        // the news that was a site, which unlike the rest is the same in every replay
    uint64_t routine;      // the points since the latest of those
    uint64_t last_routine; // and those between it and the one before
};
extern struct repetition repetition;

// After each point of a run. In a short run that never waits for long, every point passes for news.
void repetition_note_point(const struct thread *self);
// Whether the run is deep in a loop, and this site is part of it.
bool repetition_is_routine(uint32_t site);
// The run waits for long, so its sites are to be remembered from now on.
void repetition_watch(void);

static inline void repetition_note_news(void) {
    repetition.news++;
    repetition.since = scheduler.points;
}
