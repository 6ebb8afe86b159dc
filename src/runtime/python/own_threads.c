// The boot code's own threads.
#include "runtime/python/module.h"

// Waits until the thread is quite gone, and not only done with its function. Otherwise the interpreter could
// finalize under a thread that the target never had.
MODULE_FUNCTION(join) {
    unsigned long handle;
    struct thread *self = scheduled_thread(), *thread;
    if (!py.PyArg_ParseTuple(arguments, "k", &handle))
        return NULL;
    if (runtime.channel->settings.is_first_world)
        return NONE;
    void *state = py.PyEval_SaveThread();
    while (self && (thread = thread_with_handle((pthread_t)handle)))
        sched_block(self, (struct wait){.kind = WAIT_JOIN, .object = thread, .deadline = NEVER});
    py.PyEval_RestoreThread(state);
    return NONE;
}
