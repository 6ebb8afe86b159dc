// A tape that owns its memory, as the supervisor edits it. All zeros is the empty tape.
#pragma once

#include "model/tape.h"
#include "util/error.h"
#include "util/memory.h"

struct plan {
    VEC(struct choice) choices;
    VEC(uint8_t) data;
};

void plan_free(struct plan *plan);
// Replaces *to.
void plan_copy(struct plan *to, const struct plan *from);
// Does nothing once the plan is as long as a run can take.
void plan_add(struct plan *plan, struct choice choice);
void plan_remove(struct plan *plan, size_t start, size_t count);
const struct choice *plan_find(const struct plan *plan, enum choice_kind kind);
uint64_t plan_hash(const struct plan *plan);
// The levers that its choices use.
uint32_t plan_levers(const struct plan *plan);
// The choices and data bytes that differ from the empty tape's.
size_t plan_size(const struct plan *plan);

// Writes at most MAX_TAPE_BYTES, and returns how many.
size_t plan_encode(const struct plan *plan, uint8_t *bytes);
void plan_decode(struct plan *plan, const uint8_t *bytes, size_t size);
bool plan_read(struct plan *plan, const char *path, struct error *error);
bool plan_write(const struct plan *plan, const char *path, struct error *error);
