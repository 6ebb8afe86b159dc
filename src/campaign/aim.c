#include "campaign/aim.h"

#include "util/random.h"
#include "util/text.h"

enum { NATIVE_FRAMES = 5, PYTHON_FRAMES = 1 };

static void add_frames(struct words *names, const struct stack *stack, size_t most) {
    // Frames under the evaluation loop belong to some other Python call.
    for (size_t i = stack_first_that_matters(stack);
         i < stack->count && most && !frame_runs_python(&stack->items[i]); i++) {
        const struct frame *frame = &stack->items[i];
        if (frame->function && frame_matters(frame) && !frame_is_call_machinery(frame)) {
            VEC_PUSH(names, xstrdup(frame->function));
            most -= !frame->inlined;
        }
    }
}

void aim_add_stacks(struct aim_list *list, const struct stack *native, const struct stack *python) {
    add_frames(&list->native, native, NATIVE_FRAMES);
    add_frames(&list->python, python, PYTHON_FRAMES);
}

void aim_add_report(struct aim_list *list, const struct crash_report *report) {
    aim_add_stacks(list, &report->native, &report->python);
    add_frames(&list->native, &report->freed, NATIVE_FRAMES);
    add_frames(&list->native, &report->other, NATIVE_FRAMES);
    VEC_EACH (name, &report->mentioned) {
        VEC_PUSH(&list->native, xstrdup(*name));
        VEC_PUSH(&list->python, xstrdup(*name));
    }
}

void aim_list_free(struct aim_list *list) {
    words_free(&list->native);
    words_free(&list->python);
}

static void aim_at_native(const char *name, const struct channel *channel, struct symbols *symbols,
                          struct aims *aims) {
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++) {
        struct frame whole = {.module = (char *)channel->modules[i].path, .function = (char *)name};
        if (!channel->modules[i].is_runtime && frame_matters(&whole))
            symbols_aim(symbols, &channel->modules[i], name, aims);
    }
}

size_t aim_resolve(const struct aim_list *list, const struct channel *channel, struct symbols *symbols,
                   struct aims *aims) {
    size_t dropped = 0;
    *aims = (struct aims){0};
    VEC_EACH (name, &list->python)
        if (aims->python_count < MAX_AIMS)
            aims->python[aims->python_count++] = hash_text(*name);
        else
            dropped++;
    VEC_EACH (name, &list->native)
        if (aims->native_count < MAX_AIMS)
            aim_at_native(*name, channel, symbols, aims);
        else
            dropped++;
    return dropped;
}
