#include "runtime/arch/aarch64/exclusive.h"

#include "runtime/arch/aarch64/fetch.h"

// Compilers lay a sequence out in any order, so it is found by following the branches from its load.
enum { MOST_EXPLORED = 3 * LONGEST_SEQUENCE };

enum phase {
    PHASE_OPEN,     // between the load and the store
    PHASE_STORED,   // just after the store, where its status is tested
    PHASE_RETRYING, // just after that test
};

struct exploration {
    size_t count;
    struct node {
        struct member member;
        enum phase phase;
        bool is_kept;
    } nodes[MOST_EXPLORED];
};

// The next instruction and the branch's target. Either may be 0.
struct successors {
    uintptr_t of[2];
};

static struct successors successors_of(struct member member) {
    struct branch branch = decode_branch(member.instruction, member.pc);
    return (struct successors){{branch.kind == BRANCH_DIRECT ? 0 : member.pc + 4, branch.target}};
}

static bool can_be_copied_as_it_is(uint32_t instruction) {
    unsigned group = bits(instruction, 25, 4);
    bool is_arithmetic = group >> 1 == 4 || (group & 7) == 5 || (group & 7) == 7;
    return (is_arithmetic && !takes_own_address(instruction)) || instruction == MACHINE_NO_OPERATION;
}

static bool may_come_in(enum phase phase, uint32_t instruction) {
    struct branch branch = decode_branch(instruction, 0);
    if (phase == PHASE_RETRYING)
        return is_load_exclusive(instruction);
    if (phase == PHASE_STORED)
        return branch.kind == BRANCH_CONDITIONAL;
    return branch.kind == BRANCH_CONDITIONAL || (branch.kind == BRANCH_DIRECT && !branch.is_call) ||
           is_store_exclusive(instruction) || can_be_copied_as_it_is(instruction);
}

static struct node *node_at(struct exploration *found, uintptr_t pc) {
    for (size_t i = 0; i < found->count; i++)
        if (found->nodes[i].member.pc == pc)
            return &found->nodes[i];
    return NULL;
}

static void explore(struct exploration *found, struct node from) {
    enum phase phase = is_store_exclusive(from.member.instruction) ? PHASE_STORED
                       : from.phase == PHASE_STORED                ? PHASE_RETRYING
                                                                   : PHASE_OPEN;
    struct successors next = successors_of(from.member);
    for (size_t i = 0; i < LENGTH_OF(next.of); i++) {
        if (!next.of[i] || node_at(found, next.of[i]) || found->count == MOST_EXPLORED)
            continue;
        struct member member = {next.of[i], fetch_near(next.of[i], from.member.pc)};
        if (may_come_in(phase, member.instruction))
            found->nodes[found->count++] =
                (struct node){member, phase, is_store_exclusive(member.instruction)};
    }
}

static bool leads_to_kept(struct exploration *found, const struct node *node) {
    struct successors next = successors_of(node->member);
    for (size_t i = 0; i < LENGTH_OF(next.of); i++) {
        const struct node *successor = node_at(found, next.of[i]);
        if (successor && successor->is_kept)
            return true;
    }
    return false;
}

// What leads to no store, such as the way out of a failed comparison, is ordinary code.
static void keep_paths_to_stores(struct exploration *found) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (struct node *node = found->nodes; node < found->nodes + found->count; node++)
            if (!node->is_kept && leads_to_kept(found, node))
                has_grown = node->is_kept = true;
    }
}

bool sequence_find(struct sequence *sequence, uintptr_t pc) {
    if (!is_load_exclusive(fetch(pc)))
        return false;
    struct exploration found = {1, {{{pc, fetch(pc)}, PHASE_OPEN}}};
    for (size_t i = 0; i < found.count; i++)
        explore(&found, found.nodes[i]);
    keep_paths_to_stores(&found);
    sequence->count = 0;
    // The members of an overlong one that do not fit are reached by exits, which log nothing either.
    for (size_t i = 0; i < found.count && sequence->count < LONGEST_SEQUENCE; i++)
        if (found.nodes[i].is_kept)
            sequence->members[sequence->count++] = found.nodes[i].member;
    return sequence->count;
}

static size_t index_of(const struct sequence *sequence, uintptr_t pc) {
    size_t index = 0;
    while (index < sequence->count && sequence->members[index].pc != pc)
        index++;
    return index;
}

bool sequence_surrounds(uintptr_t pc) {
    if (is_exclusive(fetch(pc)))
        return is_store_exclusive(fetch(pc));
    struct sequence sequence;
    for (uintptr_t load = pc - 4 * MOST_EXPLORED; load < pc + 4 * MOST_EXPLORED; load += 4)
        if (is_load_exclusive(fetch_near(load, pc)) && sequence_find(&sequence, load) &&
            index_of(&sequence, pc) < sequence.count)
            return true;
    return false;
}

struct memory_operand sequence_operand(const struct sequence *sequence) {
    struct memory_operand operand = decode_memory(sequence->members[0].instruction);
    uint32_t test = sequence->members[1].instruction;
    unsigned loaded = bits(sequence->members[0].instruction, 0, 5), left = bits(test, 5, 5),
             right = bits(test, 16, 5);
    operand.writes = operand.is_atomic = true;
    if ((test & 0x7F00001F) == 0x6B00001F && (left == loaded || right == loaded)) { // cmp with a register
        operand.compares = true;
        operand.expected = left == loaded ? right : left;
    } else if ((test & 0x7E000000) == 0x34000000 || (test & 0x7FFFFC1F) == 0x7100001F) { // cbz, or cmp with 0
        operand.compares = true;
    }
    return operand;
}

// Each member is followed by a jump to its successor. The exits come after them all.
struct slot {
    uint32_t instruction, onward;
};

static uint32_t aimed(struct emitter *out, const struct sequence *sequence, const struct slot *slots,
                      const uint32_t *branch, uintptr_t target) {
    size_t index = index_of(sequence, target);
    const uint8_t *copy = index < sequence->count ? (const uint8_t *)&slots[index] : out->at;
    if (index == sequence->count)
        out->leave_to(out, target);
    return with_distance(*branch, copy - (const uint8_t *)branch);
}

void sequence_relocate(struct emitter *out, const struct sequence *sequence) {
    struct slot *slots = (struct slot *)out->at;
    out->at += sequence->count * sizeof *slots;
    for (size_t i = 0; i < sequence->count; i++) {
        struct successors next = successors_of(sequence->members[i]);
        bool falls_through =
            !next.of[0] || (i + 1 < sequence->count && sequence->members[i + 1].pc == next.of[0]);
        slots[i] =
            (struct slot){sequence->members[i].instruction, falls_through ? MACHINE_NO_OPERATION : OP_BRANCH};
        if (next.of[1])
            slots[i].instruction = aimed(out, sequence, slots, &slots[i].instruction, next.of[1]);
        if (!falls_through)
            slots[i].onward = aimed(out, sequence, slots, &slots[i].onward, next.of[0]);
    }
}
