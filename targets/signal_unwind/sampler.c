#include "sampler.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <ucontext.h>

#include "unwind.h"

static struct {
    atomic_bool running;
    atomic_int handlers_active;
    atomic_size_t taken; // Counts on past the end of `samples`.
    struct unwinder unwinder;
    struct sigaction former_action;
    struct sample samples[SAMPLER_MAX_SAMPLES];
} sampler;

// Async-signal-safe, as is all that it calls.
static void record_sample(const ucontext_t *context) {
    size_t index = atomic_fetch_add(&sampler.taken, 1);
    if (index >= SAMPLER_MAX_SAMPLES)
        return;
    const greg_t *registers = context->uc_mcontext.gregs;
    struct sample *sample = &sampler.samples[index];
    sample->addresses[0] = registers[REG_RIP];
    sample->depth =
        1 + unwind(&sampler.unwinder, registers[REG_RBP], sample->addresses + 1, SAMPLER_MAX_DEPTH - 1);
}

static void on_sigprof(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)info;
    atomic_fetch_add(&sampler.handlers_active, 1);
    if (atomic_load(&sampler.running))
        record_sample(context);
    atomic_fetch_sub(&sampler.handlers_active, 1);
}

static bool set_timer(long microseconds) {
    struct timeval interval = {microseconds / 1000000, microseconds % 1000000};
    return setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, NULL) == 0;
}

bool sampler_start(long interval_microseconds) {
    if (atomic_load(&sampler.running)) {
        errno = EBUSY;
        return false;
    }
    if (!unwinder_open(&sampler.unwinder))
        return false;
    atomic_store(&sampler.taken, 0);
    atomic_store(&sampler.running, true);
    struct sigaction action = {.sa_sigaction = on_sigprof, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGPROF, &action, &sampler.former_action);
    if (set_timer(interval_microseconds))
        return true;
    int error = errno;
    sampler_stop();
    errno = error;
    return false;
}

void sampler_stop(void) {
    if (!atomic_exchange(&sampler.running, false))
        return;
    set_timer(0);
    // Ignoring the signal discards a pending one, which the default action would die of.
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGPROF, &sampler.former_action, NULL);
    while (atomic_load(&sampler.handlers_active))
        sched_yield();
    unwinder_close(&sampler.unwinder);
}

const struct sample *sampler_samples(size_t *count) {
    size_t taken = atomic_load(&sampler.taken);
    *count = taken < SAMPLER_MAX_SAMPLES ? taken : SAMPLER_MAX_SAMPLES;
    return sampler.samples;
}
