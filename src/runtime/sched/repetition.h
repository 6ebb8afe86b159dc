// Tells a run that gets on from one whose threads only repeat themselves. News is a scheduling point at a
// site that no thread has been at, computing that we cannot follow, or an event from outside.
#pragma once

#include "runtime/sched/sched.h"

struct repetition {
    uint64_t news;  // how much there has been
    uint64_t since; // `scheduler.points` at the latest
    uint64_t sites; // the news that was a site, which unlike the rest is the same in every replay
};
extern struct repetition repetition;

// After each point of a run. In a short run that never waits for long, every point passes for news.
void repetition_note_point(const struct thread *self);
// The run waits for long, so its sites are to be remembered from now on.
void repetition_watch(void);

static inline void repetition_note_news(void) {
    repetition.news++;
    repetition.since = scheduler.points;
}
