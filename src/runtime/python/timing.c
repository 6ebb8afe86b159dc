// Which readings of the clock may be timing a computation. Event loops and timed waits read it all the time,
// and charging them would use up the user's timeouts.
#include "runtime/python/frames.h"
#include "runtime/python/gil.h"
#include "runtime/record/events.h"
#include "runtime/sched/clock.h"

// A timed wait reads the clock to set its deadline, and at once again to see what is left.
static bool is_in_same_call(const struct thread *self) {
    static THREAD_LOCAL uint32_t last_step, last_position;
    uint32_t position = python_position().hash;
    bool is_same = self->steps == last_step + 1 && position == last_position;
    last_step = self->steps;
    last_position = position;
    return is_same;
}

static bool is_bookkeeping(const struct thread *self, uintptr_t caller) {
    if (!py.main_state)
        return false;
    bool waits_for_gil = gil.cond && scheduler.gil_holder != self;
    return self->aside || !frames_are_in_users_code() ||
           (module_holds(py.module, caller) && (is_in_same_call(self) || waits_for_gil));
}
REGISTER(excuse_clock_reading, is_bookkeeping);
