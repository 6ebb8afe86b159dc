// Plays the run's tape. The runtime only follows tapes; every search strategy lives outside and writes them.
#pragma once

#include "runtime/sched/sched.h"

// Choices of levers that are switched off are dropped.
void play_begin_run(void);
// Applies a new thread's choices for step 0.
void play_thread_start(struct thread *thread);
// Applies the choices for the step that the thread has just reached.
void play_step(struct thread *self);
void play_choice(struct thread *self, const struct choice *choice);

// The tape's choice of a whole-run or whole-thread kind, or NULL.
const struct choice *play_find(enum choice_kind kind, uint32_t thread);
// The same, and records that it took effect.
const struct choice *play_take(enum choice_kind kind, uint32_t thread);
// Records that a choice took effect.
void play_applied(const struct choice *choice, unsigned detail);
const struct tape_view *play_tape(void);
// The tape's next data byte.
uint8_t play_draw(void);
