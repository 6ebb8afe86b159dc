// Futex calls made through syscall(), as libstdc++ and Rust make them.
#include "runtime/arch/arch.h"
#include "runtime/interpose/entropy.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/sched.h"

#include <limits.h>
#include <linux/futex.h>
#include <unistd.h>

struct expectation {
    const volatile uint32_t *word;
    uint32_t value;
};

static bool word_changed(const void *context) {
    const struct expectation *expectation = context;
    return *expectation->word != expectation->value;
}

static long wait_on(struct thread *self, struct expectation expectation, int64_t deadline, uint32_t bitset,
                    bool shared) {
    if (word_changed(&expectation))
        return -EAGAIN;
    struct wait wait = {.kind = WAIT_FUTEX,
                        .object = (const void *)expectation.word,
                        .deadline = deadline,
                        .bitset = bitset,
                        .context = &expectation};
    wait.ready = shared ? word_changed : NULL; // Another process would wake it in the kernel.
    enum wake_reason reason = sched_block(self, wait);
    return reason == WAKE_TIMEOUT ? -ETIMEDOUT : reason == WAKE_SIGNAL ? -EINTR : 0;
}

static long futex(const long *arguments, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    uint32_t *word = (uint32_t *)arguments[0], value = (uint32_t)arguments[2];
    int operation = (int)arguments[1], command = operation & FUTEX_CMD_MASK;
    const struct timespec *time = (const struct timespec *)arguments[3];
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    bool has_bitset = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    uint32_t bitset = has_bitset ? (uint32_t)arguments[5] : FUTEX_BITSET_MATCH_ANY;
    if (self)
        sched_point(self, POINT_SYNC, caller);

    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
        if (!self || !word || !bitset || !clock_is_valid(time))
            return SYS(futex, word, operation, value, has_bitset ? REAL_TIME(clock, time) : time,
                       arguments[4], arguments[5]);
        int64_t deadline = has_bitset ? clock_deadline(clock, time) : clock_deadline_after(time);
        return wait_on(self, (struct expectation){word, value}, deadline, bitset,
                       !(operation & FUTEX_PRIVATE_FLAG));
    }
    // The kernel does the operation for unscheduled waiters. Waking ours in place of a requeue is a spurious
    // wake-up, which every user of a futex must allow for.
    long woken = SYS(futex, word, operation, value, time, arguments[4], arguments[5]);
    bool exact = command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET;
    if (woken >= 0)
        woken += sched_wake(WAIT_FUTEX, word, exact && value < INT_MAX ? (int)value - (int)woken : INT_MAX,
                            bitset);
    if (woken >= 0 && command == FUTEX_WAKE_OP)
        woken += sched_wake(WAIT_FUTEX, (void *)arguments[4], INT_MAX, bitset);
    if (self)
        sched_point(self, POINT_WOKE, caller);
    return woken;
}

EXPORT long syscall(long number, ...) {
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < LENGTH_OF(arguments); i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_sched_yield)
        return sched_yield();
    if (number == SYS_clock_gettime)
        return clock_gettime((clockid_t)arguments[0], (struct timespec *)arguments[1]);
    if (number == SYS_membarrier && scheduled_thread())
        RUN_HOOKS(on_barrier_for_all);
    if (number == SYS_getrandom && entropy_fill((void *)arguments[0], (size_t)arguments[1]))
        return arguments[1];
    long result = number == SYS_futex ? futex(arguments, CALLER)
                                      : machine_syscall(number, arguments[0], arguments[1], arguments[2],
                                                        arguments[3], arguments[4], arguments[5]);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}
