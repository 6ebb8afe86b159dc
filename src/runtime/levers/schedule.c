// The `schedule` lever: changes the ranks by which the scheduler picks a thread.
#include "runtime/record/play.h"

static void change_rank(struct thread *thread, const struct choice *choice) {
    if (choice->kind == CHOICE_HOLD_STORE) { // Only the processor's own code can do that.
        thread->pending[LEVER_SCHEDULE] = choice->pc.module ? choice : NULL;
        return;
    }
    if (choice->kind == CHOICE_RANK) {
        sched_set_rank(thread, (int16_t)choice->value);
    } else {
        if (choice_hold_ms(choice) == HOLD_THROUGH_SLEEPS && !runtime_is_first_world())
            sched_pause_through_sleeps(thread);
        else
            sched_pause(thread, choice_hold_ms(choice) * MILLISECOND);
        if (choice->other && choice->other - 1u != thread->id)
            sched_promote(thread_numbered(choice->other - 1u));
    }
    play_applied(choice, 0);
}

DEFINE_LEVER(SCHEDULE, .play = change_rank);
