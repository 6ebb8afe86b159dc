// The `shutdown` lever: the run goes on into the interpreter's finalization, which other runs skip.
#include "runtime/record/play.h"

static void finalize_if_chosen(void) {
    runtime.shutting_down = play_take(CHOICE_SHUTDOWN, 0);
}

DEFINE_LEVER(SHUTDOWN, .before_exit = finalize_if_chosen);
