// Writes to freed blocks, or past the ends of live ones, that nothing noticed while the run went on.
#include "runtime/heap/heap.h"
#include "runtime/oracles/oracle.h"

REGISTER(check_at_end, heap_check);
