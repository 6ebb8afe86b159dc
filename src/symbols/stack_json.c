#include "symbols/stack_json.h"

#include "util/json.h"

#include <limits.h>

static void set_if_known(json_t *object, const char *key, const char *text) {
    if (text)
        json_object_set_new(object, key, json_text(text));
}

json_t *frame_to_json(const struct frame *frame) {
    json_t *object = json_object();
    set_if_known(object, "function", frame->function);
    set_if_known(object, "file", frame->file);
    if (frame->line > 0)
        json_object_set_new(object, "line", json_integer(frame->line));
    set_if_known(object, "module", frame->module);
    if (frame->offset)
        json_object_set_new(object, "offset", json_integer((json_int_t)frame->offset));
    if (frame->inlined)
        json_object_set_new(object, "inlined", json_true());
    if (frame->signal)
        json_object_set_new(object, "signal", json_true());
    return object;
}

json_t *stack_to_json(const struct stack *stack) {
    json_t *frames = json_array();
    VEC_EACH (frame, stack)
        json_array_append_new(frames, frame_to_json(frame));
    return frames;
}

static struct frame frame_from_json(const json_t *object) {
    json_int_t line = json_get_integer(object, "line", 0);
    return (struct frame){
        .function = xstrdup(json_get_text(object, "function", NULL)),
        .module = xstrdup(json_get_text(object, "module", NULL)),
        .file = xstrdup(json_get_text(object, "file", NULL)),
        .line = line > 0 && line <= INT_MAX ? (int)line : 0,
        .offset = (uint64_t)json_get_integer(object, "offset", 0),
        .inlined = json_is_true(json_object_get(object, "inlined")),
        .signal = json_is_true(json_object_get(object, "signal")),
    };
}

void stack_from_json(const json_t *frames, struct stack *stack) {
    *stack = (struct stack){0};
    size_t index;
    const json_t *object;
    json_array_foreach (frames, index, object)
        if (json_is_object(object))
            VEC_PUSH(stack, frame_from_json(object));
}
