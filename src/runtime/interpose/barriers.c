// To change a page's protection, the kernel interrupts every processor that runs the process. Programs use
// that as a fence for all of their threads, as they use membarrier().
#include "runtime/arch/arch.h"
#include "runtime/sched/sched.h"

#include <sys/mman.h>

EXPORT int mprotect(void *start, size_t size, int protection) {
    if (scheduled_thread())
        RUN_HOOKS(on_barrier_for_all);
    long status = SYS(mprotect, start, size, protection);
    errno = status < 0 ? (int)-status : errno;
    return status < 0 ? -1 : 0;
}
