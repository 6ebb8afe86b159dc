// In a libFuzzer harness, a signal or a change of rank may come `other` instructions after its step. That
// reaches code with no points, such as assembly, and needs no breakpoint: the processor traps after each
// instruction until then. A choice is dropped if the thread reaches another point or a system call first.
#include "runtime/arch/arch.h"
#include "runtime/base/modules.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

enum { TRAP_FLAG = 1 << 8, MOST_TRAPS = 600 };

static THREAD_LOCAL struct {
    const struct choice *choice;
    unsigned remaining, traps;
} walk;

static bool postpone(struct thread *self, const struct choice *choice) {
    if ((choice->kind != CHOICE_RANK && choice->kind != CHOICE_SIGNAL) || !choice->other || !choice->step ||
        walk.choice || (self->blocked_signals & SIGNAL_BIT(SIGTRAP)))
        return false;
    walk.choice = choice;
    walk.remaining = choice->other;
    walk.traps = 0;
    signals_defer(self, SIGTRAP, SI_QUEUE); // Only a handler's context can set the flag for good.
    return true;
}
REGISTER(postpone_choice, postpone);

// The sanitizer and libFuzzer are linked ahead of the instrumented code, and must not be interrupted.
static uintptr_t end_of_sanitizer(void) {
    extern const uintptr_t __start___sancov_pcs[] __attribute__((weak)),
        __stop___sancov_pcs[] __attribute__((weak));
    extern void __sanitizer_print_stack_trace(void) __attribute__((weak));
    static uintptr_t end;
    if (end)
        return end;
    end = UINTPTR_MAX;
    for (const uintptr_t *pc = __start___sancov_pcs; pc < __stop___sancov_pcs; pc += 2)
        if (*pc > (uintptr_t)__sanitizer_print_stack_trace && *pc < end)
            end = *pc;
    return end;
}

static bool is_target_code(uintptr_t pc) {
    const struct module *module = module_at(pc);
    return module && !module->is_system && !is_runtime_code(pc) &&
           (module != module_at((uintptr_t)is_target_code) || pc >= end_of_sanitizer());
}

static void play_here(struct thread *self) {
    int saved_errno = errno;
    const struct choice *choice = walk.choice;
    self->inside++;
    play_choice(self, choice);
    if (choice->kind == CHOICE_RANK)
        sched_reconsider(self);
    self->inside--;
    // Blocked until this handler returns, so that the target's handler sees the target's registers.
    uint64_t pending = self->deferred_signals;
    SYS(rt_sigprocmask, SIG_BLOCK, &pending, NULL, sizeof pending);
    signals_deliver_deferred(self);
    errno = saved_errno;
}

static bool on_trap(int number, const siginfo_t *info, ucontext_t *context) {
    struct thread *self = this_thread;
    if (number != SIGTRAP || !walk.choice || (info->si_code != SI_QUEUE && info->si_code != TRAP_TRACE))
        return false;
    const uint8_t *pc = (const uint8_t *)MACHINE_PC(context);
    bool is_lost = !self || self->inside || scheduler.running != self;
    bool has_arrived = !is_lost && is_target_code((uintptr_t)pc) && --walk.remaining == 0;
    if (!is_lost && !has_arrived && ++walk.traps < MOST_TRAPS && !(pc[0] == 0x0F && pc[1] == 0x05)) {
        MACHINE_REGISTER(context, REG_EFL) |= TRAP_FLAG;
        return true;
    }
    MACHINE_REGISTER(context, REG_EFL) &= ~(greg_t)TRAP_FLAG;
    if (has_arrived)
        play_here(self);
    walk.choice = NULL;
    return true;
}
REGISTER(handle_trap, on_trap);
