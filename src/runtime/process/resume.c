#include "runtime/process/resume.h"

#include "runtime/process/checkpoint.h"
#include "runtime/process/children.h"
#include "runtime/record/play.h"

// The empty tape may take this many times as long from a checkpoint as it did from the start, as on a busy
// machine.
enum { VERIFYING_PATIENCE = 3 };

static struct checkpoint *last_that_suits(void) {
    struct checkpoint *last = NULL;
    EACH_CHECKPOINT(checkpoint)
    if ((!last || checkpoint->age > last->age) && checkpoint_suits_tape(checkpoint))
        last = checkpoint;
    return last;
}

static bool run_from(struct checkpoint *checkpoint, int64_t patience) {
    pid_t run = checkpoint_fork_run(checkpoint);
    if (run)
        children_await_run(run, patience);
    return run;
}

// The run that made the checkpoint has long since gone on, and may have removed a file that a run from there
// needs.
static bool verify(struct checkpoint *checkpoint) {
    struct request *request = &runtime.channel->request, asked = *request;
    request->tape_size = 0;
    request->mode = MODE_PLAIN;
    bool has_run = run_from(checkpoint, VERIFYING_PATIENCE * asked.empty_tape.duration + SECOND);
    checkpoint->is_verified = has_run && channel_course(runtime.channel) == asked.empty_tape.course;
    *request = asked;
    *runtime.result = (struct result){0};
    return checkpoint->is_verified;
}

// What spoiled one checkpoint has most likely spoiled those after it too, and each would cost a run to find
// out.
static void drop_from(int64_t age) {
    EACH_CHECKPOINT(checkpoint)
    if (checkpoint->age >= age && !checkpoint->is_verified) {
        checkpoints->losses.of[LIMIT_SPOILED_CHECKPOINTS]++;
        checkpoint_drop(checkpoint);
    }
}

static void forget_if_set_up_changed(void) {
    const struct aims *aims = &runtime.channel->aims;
    bool has_short_waits = runtime.channel->request.waits == WAITS_SHORT; // On trial they are whole.
    uint64_t hash = hash_pair(hash_pair(aims->native_count, aims->python_count), has_short_waits);
    if (hash == checkpoints->set_up)
        return;
    EACH_CHECKPOINT(checkpoint)
    checkpoint_drop(checkpoint);
    checkpoints->set_up = hash;
    checkpoints->frontier = checkpoints->age = 0;
}

bool resume_run(void) {
    const struct request *request = &runtime.channel->request;
    if (!checkpoints)
        return false;
    forget_if_set_up_changed();
    if (!request->may_use_checkpoints || !request->empty_tape.course || !checkpoints->age)
        return false;
    play_read_tape();
    for (struct checkpoint *checkpoint; (checkpoint = last_that_suits());) {
        if ((checkpoint->is_verified || verify(checkpoint)) && run_from(checkpoint, NEVER))
            return true;
        checkpoint->is_verified = false;
        drop_from(checkpoint->age);
    }
    return false;
}

void resume_publish(void) {
    struct channel *channel = runtime.channel;
    channel->result.checkpoint_count = 0;
    if (!checkpoints)
        return;
    EACH_CHECKPOINT(checkpoint)
    channel->checkpoints[channel->result.checkpoint_count++] =
        (struct checkpoint_mark){checkpoint->event_count, checkpoint->age};
    losses_add(&channel->result.losses, &checkpoints->losses);
    checkpoints->losses = (struct losses){0};
}
