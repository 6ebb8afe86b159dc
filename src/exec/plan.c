#include "exec/plan.h"

#include "model/channel.h"
#include "util/files.h"
#include "util/random.h"

#include <string.h>

void plan_free(struct plan *plan) {
    VEC_FREE(&plan->choices);
    VEC_FREE(&plan->data);
}

void plan_copy(struct plan *to, const struct plan *from) {
    to->choices.count = to->data.count = 0;
    VEC_EACH (choice, &from->choices)
        VEC_PUSH(&to->choices, *choice);
    VEC_EACH (byte, &from->data)
        VEC_PUSH(&to->data, *byte);
}

void plan_add(struct plan *plan, struct choice choice) {
    if (plan->choices.count < MAX_CHOICES)
        VEC_PUSH(&plan->choices, choice);
}

void plan_remove(struct plan *plan, size_t start, size_t count) {
    struct choice *at = plan->choices.items + start;
    plan->choices.count -= count;
    memmove(at, at + count, (plan->choices.count - start) * sizeof *at);
}

const struct choice *plan_find(const struct plan *plan, enum choice_kind kind) {
    VEC_EACH (choice, &plan->choices)
        if (choice->kind == kind)
            return choice;
    return NULL;
}

uint64_t plan_hash(const struct plan *plan) {
    uint64_t hash = 1;
    VEC_EACH (choice, &plan->choices) {
        hash = hash_pair(hash, (uint64_t)choice->kind << 48 | (uint64_t)choice->thread << 32 | choice->step);
        hash = hash_pair(hash,
                         (uint64_t)choice->value << 48 | (uint64_t)choice->other << 32 | choice->pc.offset);
        hash = choice->since ? hash_pair(hash, choice->since) : hash; // Stored tapes are named by their hash.
    }
    VEC_EACH (byte, &plan->data)
        hash = hash_pair(hash, *byte);
    return hash;
}

uint32_t plan_levers(const struct plan *plan) {
    uint32_t levers = 0;
    VEC_EACH (choice, &plan->choices)
        levers |= LEVER_BIT(choice_lever(choice->kind));
    return levers & ALL_LEVERS;
}

size_t plan_size(const struct plan *plan) {
    size_t size = plan->choices.count;
    VEC_EACH (byte, &plan->data)
        size += *byte != 0;
    return size;
}

size_t plan_encode(const struct plan *plan, uint8_t *bytes) {
    struct tape_view view = {.choices = plan->choices.items,
                             .count = plan->choices.count,
                             .data = plan->data.items,
                             .data_size = plan->data.count < MAX_DATA ? plan->data.count : MAX_DATA};
    return tape_encode(&view, bytes, MAX_TAPE_BYTES);
}

void plan_decode(struct plan *plan, const uint8_t *bytes, size_t size) {
    struct tape_view view = {.choices = xalloc(MAX_CHOICES * sizeof(struct choice)),
                             .capacity = MAX_CHOICES,
                             .data = xalloc(MAX_DATA),
                             .data_capacity = MAX_DATA};
    tape_decode(bytes, size, &view);
    plan_copy(plan, &(struct plan){{view.choices, view.count, 0}, {view.data, view.data_size, 0}});
    free(view.choices);
    free(view.data);
}

bool plan_read(struct plan *plan, const char *path, struct error *error) {
    size_t size = 0;
    uint8_t *bytes = (uint8_t *)file_read(path, 64 << 20, &size, error);
    if (!bytes)
        return false;
    unsigned format = tape_format_of(bytes, size);
    if (format <= TAPE_FORMAT)
        plan_decode(plan, bytes, size);
    free(bytes);
    return format <= TAPE_FORMAT ||
           fail(error, "%s is a tape of format %u, and this Jostle reads up to %d; upgrade Jostle", path,
                format, TAPE_FORMAT);
}

bool plan_write(const struct plan *plan, const char *path, struct error *error) {
    uint8_t *bytes = xalloc(MAX_TAPE_BYTES);
    bool written = file_write(path, bytes, plan_encode(plan, bytes), error);
    free(bytes);
    return written;
}
