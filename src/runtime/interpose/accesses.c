// Loads and stores in code built with `jostle flags` are scheduling points.
#include "runtime/oracles/races.h"
#include "runtime/sched/sched.h"

EXPORT void jostle_on_access(const void *address, const void *caller) {
    struct thread *self = scheduled_thread();
    if (!self || !runtime.running)
        return;
    // Its own locals are not worth a point, unless it is the main thread, which often lends them out.
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    races_on_access(address);
    if ((uintptr_t)address - frame >= (self->id ? self->stack_top - frame : 256))
        sched_point(self, POINT_ACCESS, (uintptr_t)caller);
    races_on_access(NULL);
}
