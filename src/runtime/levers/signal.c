// The `signal` lever: raises a signal that the target handles and does not block.
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

static void raise_signal(struct thread *self, const struct choice *choice) {
    uint64_t blocked = 0;
    SYS(rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    uint64_t offered = signals_handled() & ~blocked;
    if (!offered)
        return;
    int number = choice->value;
    if (number < 1 || number >= NSIG || !(offered & SIGNAL_BIT(number))) {
        for (int skipped = number % __builtin_popcountll(offered); skipped; skipped--)
            offered &= offered - 1;
        number = __builtin_ctzll(offered) + 1;
    }
    play_excuse(LEVER_SIGNAL);
    signals_defer(self, number, SI_KERNEL);
    play_applied(choice, (unsigned)number);
}

DEFINE_LEVER(SIGNAL, .play = raise_signal);
