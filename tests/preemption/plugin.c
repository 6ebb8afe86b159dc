#include <stdatomic.h>

static atomic_int calls;

int count_call(void) {
    return ++calls;
}
