// A store-exclusive fails if a trap, or perhaps any other access, has come since its load-exclusive. A loop
// with a breakpoint or a probe between the two would never end. So the whole sequence counts as one atomic
// instruction at the address of its load, and is moved in one piece. That includes the retry, so that an
// interrupt does not add a visit.
#pragma once

#include "runtime/arch/aarch64/relocate.h"

enum { LONGEST_SEQUENCE = 16 };

struct sequence {
    size_t count;
    struct member {
        uintptr_t pc;
        uint32_t instruction;
    } members[LONGEST_SEQUENCE]; // The load is the first.
};

// False unless a load-exclusive is at `pc`, and leads to a store-exclusive.
bool sequence_find(struct sequence *sequence, uintptr_t pc);
// Whether `pc` is in a sequence, and not at a load.
bool sequence_surrounds(uintptr_t pc);
struct memory_operand sequence_operand(const struct sequence *sequence);
// Nothing need follow it.
void sequence_relocate(struct emitter *out, const struct sequence *sequence);
