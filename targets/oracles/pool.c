// A private pool and its completion callbacks, with annotations. It needs -DJOSTLE.
#include "flawed.h"

#include <jostle/annotations.h>

enum { SLOT_SIZE = 96 };
static char arena[4 * SLOT_SIZE];

APART static char *slot_take(size_t offset) {
    JOSTLE_POOL_ACQUIRE(arena + offset, SLOT_SIZE);
    return arena + offset;
}

APART static void slot_give_back(char *slot) {
    JOSTLE_POOL_RELEASE(slot);
}

APART static void slot_use(char *slot, unsigned long ticket) {
    JOSTLE_POOL_USE(slot, ticket);
    slot[0]++;
}

APART static void request_begin(const char *request) {
    JOSTLE_ONCE_EXPECT(request);
}

APART static void request_complete(const char *request) {
    JOSTLE_ONCE_FIRE(request);
}

FUNCTION(overlap_slots) {
    char *first = slot_take(0), *second = slot_take(IS_FIXED ? SLOT_SIZE : SLOT_SIZE - 8);
    slot_give_back(first);
    slot_give_back(second);
    Py_RETURN_NONE;
}

FUNCTION(release_twice) {
    char *slot = slot_take(0);
    slot_give_back(slot);
    if (!IS_FIXED)
        slot_give_back(slot);
    Py_RETURN_NONE;
}

FUNCTION(use_recycled) {
    char *slot = slot_take(0);
    unsigned long ticket = JOSTLE_POOL_TICKET(slot);
    slot_give_back(slot);
    char *next = slot_take(0);
    slot_use(slot, IS_FIXED ? JOSTLE_POOL_TICKET(next) : ticket);
    slot_give_back(next);
    Py_RETURN_NONE;
}

FUNCTION(complete_twice) {
    request_begin(arena);
    request_complete(arena);
    if (!IS_FIXED)
        request_complete(arena);
    Py_RETURN_NONE;
}

FUNCTION(never_complete) {
    request_begin(arena);
    if (IS_FIXED)
        request_complete(arena);
    Py_RETURN_NONE;
}

PyMethodDef pool_functions[] = {NO_ARGUMENT(overlap_slots),  NO_ARGUMENT(release_twice),
                                NO_ARGUMENT(use_recycled),   NO_ARGUMENT(complete_twice),
                                NO_ARGUMENT(never_complete), {0}};
