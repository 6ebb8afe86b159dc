#include "campaign/window.h"

#include "util/files.h"
#include "util/text.h"

static bool is_interpreter(const struct frame *frame) {
    const char *name = frame->module ? path_name(frame->module) : NULL;
    return text_starts_with(name, "python") || text_starts_with(name, "libpython");
}

// The innermost run of frames that belong to one library other than the interpreter, whose own functions run
// everywhere and so mark no window. It borrows from `stack`.
static struct stack extension_frames(const struct stack *stack) {
    struct stack found = {0};
    for (size_t i = 0; i < stack->count && !frame_runs_python(&stack->items[i]); i++) {
        struct frame *frame = &stack->items[i];
        if (found.count && !text_equals(frame->module, found.items->module))
            break;
        if (!found.count && frame->function && frame_matters(frame) && !is_interpreter(frame))
            found.items = frame;
        found.count += found.items != NULL;
    }
    return found;
}

static void aim_at(const struct thread_stacks *at, struct aim_list *aims) {
    struct stack own = extension_frames(&at->native);
    aim_add_stacks(aims, &own, own.count ? &(struct stack){0} : &at->python);
}

bool window_aim(const struct finding *finding, struct aim_list *aims) {
    VEC_EACH (choice, &finding->choices)
        aim_at(&choice->at, aims);
    bool has_window = aims->native.count || aims->python.count;
    if (!has_window) {
        struct crash_report failure;
        finding_to_report(finding, &failure);
        aim_add_report(aims, &failure);
        crash_report_free(&failure);
        return false;
    }
    // A fix often locks one side of a race and forgets the other.
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    const struct thread_stacks *others[] = {failed ? &failed->at : NULL, finding->memory.freed,
                                            finding->memory.raced};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i]) // Not at Python code: an assertion at the end of a test is far from the race.
            aim_at(&(struct thread_stacks){.native = others[i]->native}, aims);
    return true;
}

static bool was_reached(const struct campaign_summary *summary, uint32_t needed, bool has_window) {
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if ((needed & LEVER_BIT(lever)) && !summary->progress.fired[lever])
            return false;
    return !summary->record.tested.nothing &&
           (has_window ? summary->progress.aimed_runs > 0 : summary->record.runs > 0);
}

enum window_verdict window_verdict(const struct campaign_summary *summary, uint32_t needed, bool has_window) {
    const struct tested *tested = &summary->record.tested;
    if (summary->findings.count)
        return WINDOW_STILL_FAILS;
    if (!was_reached(summary, needed, has_window))
        return WINDOW_NOT_REACHED;
    bool has_leads = has_window ? summary->progress.aimed_leads_left : needed && tested->leads.left;
    return has_leads || summary->unlocked_in_window || tested_has_losses(tested) ? WINDOW_NOT_SEEN
                                                                                 : WINDOW_SAFE;
}
