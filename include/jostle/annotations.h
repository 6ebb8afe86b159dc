// Tells Jostle about rules of a library that no tool can see from outside: who owns a slot of a private pool,
// and which callbacks must fire exactly once.
//
// Without -DJOSTLE (which `jostle flags` sets) every annotation compiles to nothing. With it, an annotation
// is one untaken branch unless the program runs under Jostle. Nothing needs to be linked. Any thread may
// call.
#ifndef JOSTLE_ANNOTATIONS_H
#define JOSTLE_ANNOTATIONS_H

#ifdef JOSTLE

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JOSTLE_WEAK __attribute__((weak, visibility("default")))
JOSTLE_WEAK void jostle_pool_acquire(const void *slot, size_t size);
JOSTLE_WEAK void jostle_pool_release(const void *slot);
JOSTLE_WEAK unsigned long jostle_pool_ticket(const void *slot);
JOSTLE_WEAK void jostle_pool_use(const void *slot, unsigned long ticket);
JOSTLE_WEAK void jostle_once_expect(const void *key);
JOSTLE_WEAK void jostle_once_fire(const void *key);
JOSTLE_WEAK void jostle_once_cancel(const void *key);

#ifdef __cplusplus
}
#endif

#define JOSTLE_CALL_(function, ...) (function ? function(__VA_ARGS__) : (void)0)

// The pool hands out `size` bytes at `slot`. Finding: pool-overlap, if any of them are already handed out.
#define JOSTLE_POOL_ACQUIRE(slot, size) JOSTLE_CALL_(jostle_pool_acquire, slot, size)
// The slot is about to go back. Finding: pool-double-release.
#define JOSTLE_POOL_RELEASE(slot) JOSTLE_CALL_(jostle_pool_release, slot)
// An unsigned long that names the slot's present occupant.
#define JOSTLE_POOL_TICKET(slot) (jostle_pool_ticket ? jostle_pool_ticket(slot) : 0UL)
// The slot is used as the ticket's occupant; a ticket of 0 means any occupant.
// Finding: pool-use-after-release, if it was released since, whether or not it has been handed out again.
#define JOSTLE_POOL_USE(slot, ticket) JOSTLE_CALL_(jostle_pool_use, slot, ticket)

// A callback, known by any address, is now owed. Finding: callback-never-fired, if the run ends first.
#define JOSTLE_ONCE_EXPECT(key) JOSTLE_CALL_(jostle_once_expect, key)
// It fires. Finding: callback-fired-twice, if it was not owed.
#define JOSTLE_ONCE_FIRE(key) JOSTLE_CALL_(jostle_once_fire, key)
// It is no longer owed.
#define JOSTLE_ONCE_CANCEL(key) JOSTLE_CALL_(jostle_once_cancel, key)

#else

#define JOSTLE_POOL_ACQUIRE(slot, size) ((void)sizeof((const void *)(slot)), (void)sizeof(size))
#define JOSTLE_POOL_RELEASE(slot) ((void)sizeof((const void *)(slot)))
#define JOSTLE_POOL_TICKET(slot) ((void)sizeof((const void *)(slot)), 0UL)
#define JOSTLE_POOL_USE(slot, ticket) ((void)sizeof((const void *)(slot)), (void)sizeof(ticket))
#define JOSTLE_ONCE_EXPECT(key) ((void)sizeof((const void *)(key)))
#define JOSTLE_ONCE_FIRE(key) ((void)sizeof((const void *)(key)))
#define JOSTLE_ONCE_CANCEL(key) ((void)sizeof((const void *)(key)))

#endif
#endif
