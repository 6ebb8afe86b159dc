// libFuzzer's way in, and the supervisor's. Only the harness is scheduled: between inputs the main thread is
// a stranger to the runtime, so libFuzzer's threads, signals, clocks and allocations are all real.
#include "host.h"

#include "model/hosted.h"
#include "runtime/process/run.h"
#include "runtime/python/python.h"
#include "runtime/sched/processor.h"
#include "runtime/sched/signals.h"

#include <jostle/harness.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#pragma weak jostle_harness_setup

// ASan keeps a record of every thread that there has ever been.
enum { MOST_THREADS_IN_A_PROCESS = 200000 };

#ifdef __x86_64__ // See arch/x86_64/stepping.c.
enum { MACHINE_CAN_STEP = true };
#else
enum { MACHINE_CAN_STEP = false };
#endif

struct progress progress;

static struct {
    struct thread *main;
    struct rlimit stack;
    struct sigaction harness_actions[NSIG], fuzzer_actions[NSIG];
} host;

uint64_t hash_input(const uint8_t *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001B3u;
    return hash_word(hash + 1);
}

static void leave_scheduler(void) {
    sched_settle(host.main);
    scheduler.watcher = NULL; // or it would find us stuck, in libFuzzer
    this_thread = NULL;
}

static void on_fuzzer_signal(int number, siginfo_t *info, void *context) {
    struct thread *self = this_thread;
    this_thread = NULL;
    host.fuzzer_actions[number].sa_sigaction(number, info, context);
    this_thread = self;
}

// libFuzzer installs its handlers after the set-up. Crashes stay ours to report, and its other signals must
// neither wait for a thread's turn nor wake one.
static void separate_fuzzer_signals(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction *action = signals_target_action(number);
        if (action->sa_handler == host.harness_actions[number].sa_handler)
            continue;
        host.fuzzer_actions[number] = *action;
        *action = host.harness_actions[number];
        if (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
            number != SIGABRT && number != SIGTRAP)
            __sigaction(number,
                        &(struct sigaction){.sa_sigaction = on_fuzzer_signal,
                                            .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK},
                        NULL);
    }
}

void host_restore_limits(void) {
    setrlimit(RLIMIT_STACK, &host.stack);
    if (this_thread == host.main && host.stack.rlim_cur != RLIM_INFINITY)
        python_note_stack(host.main->stack_top - host.stack.rlim_cur + getauxval(AT_PAGESZ) * 16,
                          host.stack.rlim_cur - getauxval(AT_PAGESZ) * 16);
}

// Runs the tape that is in the channel.
static void run_tape(void) {
    run_forget();
    EACH_THREAD (thread) // The last run's choices that never got their chance.
        fill_bytes(thread->pending, 0, sizeof thread->pending);
    operations_begin_run();
    processor_claim();

    uint32_t threads_before = scheduler.created;
    this_thread = host.main;
    progress.in_run = true;
    run_begin();
    runtime.in_target = true;
    jostle_harness();
    runtime.in_target = false;
    python_end_run();
    run_end();
    runtime.running = false;
    if (runtime.result->excuses & EXCUSE_OF(STACK))
        host_restore_limits();
    leave_scheduler();
    progress.in_run = false;
    progress.threads += scheduler.created - threads_before;
}

static void set_up_harness(void) {
    const char *mutator = jostle_option("mutator");
    if (mutator && !(progress.is_stock = text_is(mutator, "stock")) && !text_is(mutator, "tape"))
        jostle_give_up("--mutator takes tape or stock, not '%s'", mutator);
    getrlimit(RLIMIT_STACK, &host.stack);
    host.main = this_thread;
    runtime.channel->abilities.counts_instructions = MACHINE_CAN_STEP;
    if (jostle_harness_setup)
        jostle_harness_setup();
    python_end_setup();
    options_check_all_used();
}

// The program is a driver like any other: it forks a run for each tape that the supervisor sends. An input
// that libFuzzer found may need the caches that earlier runs filled, so --repeat=N runs each tape N times
// over.
static _Noreturn void serve(const char *layout) {
    if (strtoul(layout, NULL, 10) != hosted_channel_layout())
        jostle_give_up("this harness was linked with another release of Jostle; build it again");
    runtime_start();
    if (!host_is_driver())
        jostle_give_up("--serve is for the jostle command, which starts this program by itself");
    const char *repeat = jostle_option("repeat");
    long times = repeat ? strtol(repeat, NULL, 10) : 1;
    bool forks_after_setup = runtime.channel->settings.fork_point == FORK_AFTER_IMPORT;
    jostle_option("faults"); // The supervisor has read it.
    if (!forks_after_setup)
        runtime_serve();
    set_up_harness();
    if (forks_after_setup)
        runtime_serve();
    leave_scheduler();
    for (;;) {
        progress.runs++;
        run_tape();
        if ((long)progress.runs >= times)
            SYS(exit_group, 0);
        *runtime.result = (struct result){0};
    }
}

EXPORT int LLVMFuzzerInitialize(int *argc, char ***argv) {
    options_keep(*argc, *argv);
    if (jostle_option("serve"))
        serve(jostle_option("serve"));
    struct channel *channel = reserve_pages(sizeof *channel);
    if (!channel)
        jostle_give_up("cannot reserve address space; lift the limit on virtual memory (ulimit -v)");
    channel->settings = (struct settings){
        .form = FORM_FUNCTION, .levers = options_levers(), .epoch = HOSTED_EPOCH, .focus = {HOSTED_FOCUS}};
    channel->request.step_limit = HOSTED_STEP_LIMIT;
    progress.began = real_nanoseconds(CLOCK_MONOTONIC);
    runtime_start_with(channel);
    set_up_harness();
    leave_scheduler();
    for (int number = 1; number < NSIG; number++)
        host.harness_actions[number] = *signals_target_action(number);
    return 0;
}

// Each limit is told once, when a run first reaches it.
static void tell_of_losses(void) {
    static bool was_told[LIMIT_COUNT];
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (runtime.result->losses.of[limit] && !was_told[limit]) {
            was_told[limit] = true;
            say("jostle: note: in run %ld, %ld %s", (long)progress.runs,
                (long)runtime.result->losses.of[limit], limit_rows[limit].loss);
        }
}

EXPORT int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (progress.threads > MOST_THREADS_IN_A_PROCESS && progress.has_mutated)
        options_start_again();
    if (!progress.runs++)
        separate_fuzzer_signals();
    progress.input = hash_input(bytes, size);
    if (options_skip(progress.input))
        return -1;
    struct channel *channel = runtime.channel;
    channel->result = (struct result){0};
    channel->request.tape_size = size < MAX_TAPE_BYTES ? (uint32_t)size : MAX_TAPE_BYTES;
    count_loss(LIMIT_DATA, size - channel->request.tape_size);
    copy_bytes(channel->tape, bytes, channel->request.tape_size);
    run_tape();
    tell_of_losses();
    if (!progress.is_stock)
        feedback_after_run();
    return 0;
}
