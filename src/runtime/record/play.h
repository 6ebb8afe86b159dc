// Plays the run's tape. The runtime only follows tapes: every search strategy lives outside and writes them.
#pragma once

#include "runtime/sched/sched.h"

// A lever's side in the runtime. Each function may be NULL, and is called only if the lever is switched on. A
// lever that acts at a later moment keeps its choice in `thread->pending`, and registers with a hook for it.
struct lever_player {
    enum lever lever;
    // The run begins, on its first thread.
    void (*begin_run)(struct thread *self);
    // A choice's step has come. For step 0 the caller may be the thread's creator.
    void (*play)(struct thread *thread, const struct choice *choice);
    // The target has returned, its checks have passed, and the interpreter is about to be abandoned.
    void (*before_exit)(void);
};
DECLARE_LIST(lever_players, const struct lever_player);
#define DEFINE_LEVER(id, ...)                                            \
    static const struct lever_player player = {LEVER_##id, __VA_ARGS__}; \
    REGISTER(lever_players, player)

// Returns true to have the choice played later, by a second call to play_choice().
DECLARE_HOOK(postpone_choice, bool, (struct thread * self, const struct choice *choice));

// A tape has been read: at the start of a run, or in mid-run when the run starts from a checkpoint.
DECLARE_HOOK(on_tape, void, (void));

// Reads the tape, and drops the choices of levers that are switched off.
void play_read_tape(void);
// The same as a run begins. Also applies the choices for step 0.
void play_load_tape(void);
// The same in a run that starts from a checkpoint.
void play_change_tape(void);
void play_begin_run(struct thread *self);
void play_before_exit(void);
// Applies the choices for the step that the thread has just reached.
void play_step(struct thread *self);
void play_choice(struct thread *self, const struct choice *choice);

// The tape's choice of a kind that has no step, or NULL.
const struct choice *play_find(enum choice_kind kind, uint32_t thread);
// The same, and records that it took effect.
const struct choice *play_take(enum choice_kind kind, uint32_t thread);
// Records that a choice took effect. A story may show `detail`.
void play_applied(const struct choice *choice, unsigned detail);
// Records that the lever has injected a fault, which may explain what follows.
static inline void play_excuse(enum lever lever) {
    runtime.result->excuses |= LEVER_BIT(lever);
}
const struct tape_view *play_tape(void);
// The tape's next data byte.
uint8_t play_draw(void);
