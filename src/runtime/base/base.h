// What every runtime file stands on. The runtime shares a process with the target, so it takes no lock and no
// memory from it, and makes its own system calls. It also stays clear of the libc functions that sanitizers
// intercept: TSan cannot see our hand-offs, and would report our own state as raced.
#pragma once

#include "model/channel.h"
#include "runtime/base/hooks.h"
#include "runtime/base/machine.h"
#include "runtime/base/text.h"
#include "util/random.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

// In a libFuzzer harness, the runtime shares an executable with the target, and many runs share a process.
#ifdef RUNTIME_IS_HOSTED
enum { IS_HOSTED = true };
#else
enum { IS_HOSTED = false };
#endif

// The compiler emits calls to these on its own.
#ifndef RUNTIME_DEFINES_BUILTINS
__asm__(".set memcpy, copy_bytes\n.set memset, fill_bytes");
#endif
void *copy_bytes(void *to, const void *from, size_t size);
void *fill_bytes(void *to, int byte, size_t size);

// A system call that returns -errno, and leaves errno alone.
#define SYS(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...) \
    machine_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// Zeroed pages that cost nothing until touched, or NULL.
void *reserve_pages(size_t size);
enum { HUGE_PAGE = 2 << 20 };
// Reads memory that may be unmapped.
bool read_safely(void *to, uintptr_t from, size_t size);
int64_t real_nanoseconds(int clock);
void real_nap(int64_t nanoseconds);
// False after `timeout`, which may be NEVER.
bool futex_sleep(atomic_int *word, int while_equal, int64_t timeout);
void futex_rouse(atomic_int *word);

static inline void spin_lock(atomic_int *lock) {
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire))
        SYS(sched_yield);
}
static inline void spin_unlock(atomic_int *lock) {
    atomic_store_explicit(lock, 0, memory_order_release);
}

// REAL(name) is the function that our wrapper of that name hides: a linked sanitizer's interceptor, or else
// the next definition. All are looked up when the runtime starts: later a look-up would clear the target's
// dlerror(), and could come in a signal handler.
#define REAL(name)                                                                        \
    __extension__({                                                                       \
        static struct real_function real = {#name, NULL};                                 \
        REGISTER(real_functions, real);                                                   \
        (__typeof__(&(name)))(real.found ? real.found : (real.found = find_real(#name))); \
    })
struct real_function {
    const char *name;
    void *found;
};
DECLARE_LIST(real_functions, struct real_function);
void *find_real(const char *name);

// libc's own sigaction, under a name that neither we nor the sanitizers wrap.
int __sigaction(int number, const struct sigaction *action, struct sigaction *previous);

// The state that every layer may read.
struct runtime {
    struct channel *channel; // NULL outside Jostle
    struct result *result;   // a scratch copy outside Jostle, and in a child of the target
    bool running;            // between run_begin() and the end of the run
    bool in_target;          // The target's own code is running, and not Jostle's boot code around it.
    bool tracing;            // Threads run from the code cache.
    bool detached;           // in a child of the target, or under stress: threads and clocks are real
    bool shutting_down;      // The interpreter is finalizing.
    atomic_bool failing;
};
extern struct runtime runtime;

// False in a child of the target, whose failures are its own affair.
static inline bool runtime_is_reporting(void) {
    return runtime.channel && runtime.result == &runtime.channel->result;
}

// Whether the run must see the world as release 0.1.0 showed it: see `settings.is_first_world`. A harness's
// does, since its stored inputs say nothing of their age, and must fix all that a run draws.
static inline bool runtime_is_first_world(void) {
    return IS_HOSTED || runtime.channel->settings.is_first_world;
}

// The runtime has attached to its channel, on the main thread.
DECLARE_HOOK(on_start, void, (void));
// A run begins. Its tape has been read.
DECLARE_HOOK(on_run_begin, void, (void));
// In a child that the target has forked.
DECLARE_HOOK(on_child, void, (void));
DECLARE_HOOK(on_giving_up, void, (const char *problem));

// Reports a set-up problem, which is never a finding, and exits.
_Noreturn void runtime_give_up(const char *problem);

// For Jostle's own bugs. A failed assertion ends the campaign with an error, and is never a finding.
#define ASSERT(condition) \
    (__builtin_expect(!(condition), 0) ? runtime_assertion_failed(__func__, #condition) : (void)0)
_Noreturn void runtime_assertion_failed(const char *function, const char *condition);

// Counts what a limit has dropped from this run.
static inline void count_loss(enum limit limit, uint64_t count) {
    if (runtime.result) // Under `jostle python` there is no run.
        runtime.result->losses.of[limit] += count;
}
