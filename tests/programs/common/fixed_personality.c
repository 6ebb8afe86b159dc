// Stands in for a sandbox that does not let a process turn address randomization off.
#include <errno.h>

int personality(unsigned long wanted) {
    if (wanted == 0xFFFFFFFF) // only asks
        return 0;
    errno = EPERM;
    return -1;
}
