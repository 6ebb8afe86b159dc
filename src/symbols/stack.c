#include "symbols/stack.h"

#include "util/files.h"
#include "util/random.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum { SIGNATURE_FRAMES = 3, LONGEST_CYCLE = 64, FEWEST_REPEATS = 3 };

void frame_free(struct frame *frame) {
    free(frame->function);
    free(frame->module);
    free(frame->file);
    *frame = (struct frame){0};
}

void stack_free(struct stack *stack) {
    VEC_EACH (frame, stack)
        frame_free(frame);
    VEC_FREE(stack);
}

char *module_untagged_name(const char *path) {
    const char *name = path_name(path), *tag = strstr(name, ".cpython-");
    return tag ? text_format("%.*s.so", (int)(tag - name), name) : xstrdup(name);
}

char *module_short_name(const char *path) {
    char *name = module_untagged_name(path);
    const char *version = text_after(name, ".so.");
    char *short_name = text_between(name, version ? version - 1 : name + strlen(name));
    free(name);
    return short_name;
}

char *frame_name(const struct frame *frame) {
    if (frame->function)
        return xstrdup(frame->function);
    if (!frame->module)
        return frame->file ? xstrdup(path_name(frame->file)) : NULL;
    return module_short_name(frame->module);
}

static uint64_t identity_of(const struct frame *frame) {
    if (frame->function)
        return hash_text(frame->function);
    return hash_pair(frame->module ? hash_text(frame->module) : 0, frame->offset);
}

bool stack_find_recursion(const struct stack *stack, struct recursion *recursion) {
    uint64_t *identities = xalloc((stack->count + 1) * sizeof *identities);
    for (size_t i = 0; i < stack->count; i++)
        identities[i] = identity_of(&stack->items[i]);
    const uint64_t unknown = identity_of(&(struct frame){0});
    *recursion = (struct recursion){0};
    size_t longest = 0;
    for (size_t length = 1; length <= LONGEST_CYCLE && length * FEWEST_REPEATS <= stack->count; length++) {
        size_t run = 0;
        bool known = false;
        for (size_t i = length; i < stack->count; i++) {
            run = identities[i] == identities[i - length] ? run + 1 : 0;
            known = run && (known || identities[i] != unknown);
            size_t covered = run + length;
            if (known && covered / length >= FEWEST_REPEATS && covered > longest) {
                longest = covered;
                *recursion = (struct recursion){i + 1 - covered, length, covered / length};
            }
        }
    }
    free(identities);
    return longest > 0;
}

static bool same_name(const struct frame *first, const struct frame *second) {
    if (first->function || second->function)
        return text_equals(first->function, second->function);
    return text_equals(first->module, second->module);
}

size_t stack_telling_frames(const struct stack *stack, const struct frame **chosen, size_t limit) {
    size_t first = stack_first_that_matters(stack), count = 0;
    for (size_t i = first; i < stack->count && count < limit; i++) {
        const struct frame *frame = &stack->items[i];
        // What a signal interrupted is chance, and so is the Python code that made the call.
        if (frame_runs_python(frame) || (count && frame_is_signal(frame)))
            break;
        if (frame_matters(frame) && !frame_is_call_machinery(frame) &&
            !(count && same_name(chosen[count - 1], frame)))
            chosen[count++] = frame;
    }
    if (count || !limit)
        return count;
    for (size_t i = first; i < stack->count; i++) {
        const struct frame *frame = &stack->items[i];
        if ((frame->function || frame->module) && !frame->reporter && !frame_is_signal(frame) &&
            !frame_raises(frame)) {
            chosen[0] = frame;
            return 1;
        }
    }
    return 0;
}

// How much a frame says: 3 for the target's own code, down to 0 for one with no name.
static int weight_of(const struct frame *frame) {
    if (!frame_matters(frame))
        return frame->function ? 1 : 0;
    return frame_is_call_machinery(frame) ? 2 : 3;
}

static const char *sort_key(const struct frame *frame) {
    return frame->function ? frame->function : frame->module ? path_name(frame->module) : "";
}

// The cycle's best frames, from the rotation that sorts first, so that the frame on top makes no difference.
static size_t cycle_frames(const struct stack *stack, const struct recursion *cycle,
                           const struct frame **chosen) {
    const struct frame *ring[LONGEST_CYCLE];
    size_t size = 0, first = 0, count = 0;
    int best = 1;
    for (size_t i = 0; i < cycle->length; i++) {
        const struct frame *frame = &stack->items[cycle->start + i];
        int weight = weight_of(frame);
        if (weight > best)
            best = weight, size = 0;
        if (weight == best)
            ring[size++] = frame;
    }
    for (size_t start = 1; start < size; start++) {
        int order = 0;
        for (size_t i = 0; i < size && !order; i++)
            order = strcmp(sort_key(ring[(start + i) % size]), sort_key(ring[(first + i) % size]));
        if (order < 0)
            first = start;
    }
    for (size_t i = 0; i < size && count < SIGNATURE_FRAMES; i++) {
        const struct frame *frame = ring[(first + i) % size];
        bool seen = false;
        for (size_t j = 0; j < count; j++)
            seen |= same_name(chosen[j], frame);
        if (!seen)
            chosen[count++] = frame;
    }
    return count;
}

char *signature_of(const char *kind, const struct stack *stack) {
    const struct frame *chosen[SIGNATURE_FRAMES];
    struct recursion cycle;
    size_t count = 0;
    if (stack && text_equals(kind, "stack-overflow") && stack_find_recursion(stack, &cycle))
        count = cycle_frames(stack, &cycle, chosen);
    if (stack && !count)
        count = stack_telling_frames(stack, chosen, SIGNATURE_FRAMES);
    char *signature = xstrdup(kind);
    for (size_t i = 0; i < count; i++) {
        char *name = frame_name(chosen[i]);
        text_append(&signature, "%s%s", i ? " < " : " in ", name ? name : "?");
        free(name);
    }
    return signature;
}
