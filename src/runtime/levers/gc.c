// The `gc` lever: a collection becomes due at the thread's next allocation of an object. The boot code makes
// the collection that comes after the target has returned.
#include "runtime/python/collector.h"
#include "runtime/record/play.h"

static void collect_at_next_allocation(struct thread *thread, const struct choice *choice) {
    thread->pending[LEVER_GC] = choice;
}

static void make_due(struct thread *self) {
    const struct choice *choice = self->pending[LEVER_GC];
    if (!choice)
        return;
    runtime_enter(self);
    self->pending[LEVER_GC] = NULL;
    collector_make_due((int)choice_value(choice), LEVER_GC);
    play_applied(choice, 0);
    runtime_leave(self);
}
REGISTER(on_object_allocation, make_due);

DEFINE_LEVER(GC, .play = collect_at_next_allocation);
