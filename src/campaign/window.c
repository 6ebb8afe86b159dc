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

bool window_aim(const struct finding *finding, struct aim_list *aims) {
    VEC_EACH (choice, &finding->choices) {
        struct stack own = extension_frames(&choice->at.native);
        aim_add_stacks(aims, &own, own.count ? &(struct stack){0} : &choice->at.python);
    }
    bool has_window = aims->native.count || aims->python.count;
    if (!has_window) {
        struct crash_report failure;
        finding_to_report(finding, &failure);
        aim_add_report(aims, &failure);
        crash_report_free(&failure);
    }
    return has_window;
}

bool window_was_reached(const struct campaign_summary *summary, uint32_t needed, bool has_window) {
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if ((needed & LEVER_BIT(lever)) && !summary->progress.fired[lever])
            return false;
    return has_window ? summary->progress.aimed_runs > 0 : summary->record.runs > 0;
}
