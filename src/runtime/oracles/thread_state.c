// Python's allocator is called without the GIL.
#include "runtime/python/gil.h"
#include "runtime/python/python.h"
#include "runtime/record/failure.h"

static void check(struct thread *self) {
    if (gil_is_missing(self))
        failure_here(KIND_NO_THREAD_STATE,
                     "Python's allocator was called by a thread that does not hold the GIL");
}
REGISTER(on_python_allocator_call, check);
