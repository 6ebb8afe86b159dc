// The GIL. While several threads use it we keep a request to drop it standing, so its holder lets go at every
// place where CPython would for a waiting thread, and each drop is a scheduling point. Nobody is behind that
// request, so the holder does not wait for a taker. A real waiter's interval runs out too, and then its
// request has all the effects that it has without Jostle.
#pragma once

#include "runtime/sched/sched.h"

enum gil_probe { PROBE_LOCK, PROBE_SIGNAL, PROBE_TIMED_WAIT };
struct gil {
    const void *mutex, *cond, *switch_mutex, *switch_cond;  // NULL unless all is known
    void (*probe)(enum gil_probe what, const void *object); // set only while they are being found
};
extern struct gil gil;

void gil_learn(void);
static inline bool gil_owns(const void *mutex) {
    return mutex == gil.mutex || mutex == gil.switch_mutex;
}
// Whether the word is part of the GIL itself or of the request to drop it.
bool gil_keeps(uintptr_t address);
// Whether the thread is known to be calling the C API without the GIL.
bool gil_is_missing(const struct thread *self);

// For the wrappers of the calls that CPython makes on the GIL.
void gil_on_signal(const void *cond);
void gil_after_unlock(struct thread *self, uintptr_t caller);
// A wait on `gil.cond`, as it is to be made, and how it ended.
struct wait gil_wait(struct thread *self, struct wait wait);
void gil_after_wait(struct thread *self, enum wake_reason reason);
// Whether a thread that has dropped the GIL on request must wait until another has taken it.
bool gil_forces_hand_over(void);
