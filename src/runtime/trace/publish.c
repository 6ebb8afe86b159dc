#include "runtime/trace/publish.h"

#include "runtime/trace/crowds.h"
#include "runtime/trace/lock_sets.h"

enum {
    // Conflicts of one pair of instructions at one place in Python code. Later ones go out ever more
    // sparsely.
    MOST_OF_A_PAIR = 24,
    MOST_IN_A_CROWD = 3,
    MOST_SHARINGS = 12, // of one thread at one instruction
    COUNTS = 1 << 17,
    MOST_AWAITING = 16,
};

// A thread's conflicts in which it came second, and that wait to hear what it did next.
struct awaiting {
    uint16_t next_count, unlock_count;
    uint16_t next[MOST_AWAITING], unlock[MOST_AWAITING];
};

static struct {
    uint16_t counts[COUNTS]; // by hash
    struct {
        uint32_t instructions[2];
        uint16_t places[2];
        uintptr_t lock;
    } origins[MAX_CONFLICTS];
    struct awaiting awaiting[MAX_TRACED_THREADS];
    uint32_t conflict_count, sharing_count; // The target may scribble on those in the channel.
} *published;

bool publish_start(void) {
    published = reserve_pages(sizeof *published);
    return published;
}

// Returns the count from before.
static unsigned count_one(uint64_t key) {
    uint16_t *count = &published->counts[key % COUNTS];
    return *count == UINT16_MAX ? *count : (*count)++;
}

static struct visit visit_of(struct execution at) {
    return (struct visit){traced_instructions[at.instruction].pc, at.nth, at.since};
}

static void share(struct access *access, uintptr_t address, const struct common_locks *common,
                  struct execution before_lock) {
    if (access->is_shared || (access->flags & ACCESS_BOOKKEEPING))
        return;
    access->is_shared = true;
    struct module_pc pc = traced_instructions[access->at.instruction].pc;
    uint64_t code = hash_pair(hash_pair(pc.module, pc.offset), access->context);
    // The second half of the room is kept for code that is new.
    bool is_common = count_one(code) >= MOST_SHARINGS && published->sharing_count >= MAX_SHARINGS / 2;
    if (count_one(hash_pair(code, access->thread)) >= MOST_SHARINGS || is_common ||
        published->sharing_count == MAX_SHARINGS) {
        count_loss(LIMIT_SHARINGS, 1);
        return;
    }
    runtime.channel->sharings[published->sharing_count++] =
        (struct sharing){.before = visit_of(common->lock || common->has_inline ? before_lock : access->at),
                         .code = (uint32_t)code,
                         .address = (uint32_t)hash_word(address),
                         .offset = access->start % sizeof(long),
                         .time = access->time,
                         .thread = access->thread,
                         .flags = access->flags | (common->lock ? ACCESS_GUARDED : 0) |
                                  (common->has_inline ? ACCESS_LOCKED : 0)};
    runtime.result->sharing_count = published->sharing_count;
}

// A plain write by the target's own code says more than two reference counts that meet in thread start-up.
static int interest_of(unsigned flags) {
    if (flags & ACCESS_CHECKS)
        return -1;
    return (flags & ACCESS_BOOKKEEPING ? 0 : 32) + (flags & ACCESS_LOCKED ? 0 : 16) +
           (flags & ACCESS_GUARDED ? 0 : 8) + (flags & ACCESS_VAGUE ? 0 : 4) +
           (flags & ACCESS_ATOMIC ? 0 : 2) + (flags & ACCESS_WRITE ? 1 : 0);
}

static bool is_better_rival(const struct access *first, const struct access *second, unsigned flags) {
    if (!first->conflict)
        return !first->is_dropped || !crowd_is_large(second);
    const struct conflict *known = &runtime.channel->conflicts[first->conflict - 1];
    if (interest_of(flags) > interest_of(known->other_flags))
        return true;
    if (second->thread == known->other_thread || crowd_is_large(second))
        return false;
    // Among many threads, one that does something else is a better rival than one more of the same kind.
    const uint32_t *instructions = published->origins[first->conflict - 1].instructions;
    return (instructions[1] == first->at.instruction && second->at.instruction != first->at.instruction) ||
           crowd_is_large(&(struct access){.at = {instructions[1]},
                                           .place = published->origins[first->conflict - 1].places[1]});
}

// The fuller the list, the newer a conflict must be, so that there is room for the end of a long run.
static bool has_room_for(const struct access *first, const struct access *second) {
    uint64_t pair = hash_pair(first->at.instruction, second->at.instruction);
    unsigned here = count_one(hash_pair(pair, first->context)), anywhere = count_one(pair),
             most = crowd_is_large(first) && crowd_is_large(second) ? MOST_IN_A_CROWD : MOST_OF_A_PAIR;
    if (here >= most && (here & (here - 1))) {
        count_loss(LIMIT_PAIR_TRIES, !first->is_dropped);
        return false;
    }
    uint32_t count = published->conflict_count;
    bool fits = count < MAX_CONFLICTS / 2 || (count < MAX_CONFLICTS / 8 * 7 && !here) ||
                (count < MAX_CONFLICTS && !anywhere);
    count_loss(LIMIT_CONFLICTS, !fits);
    return fits;
}

static uint8_t crowd_of(uint32_t index) {
    const uint32_t *instructions = published->origins[index].instructions;
    const uint16_t *places = published->origins[index].places;
    unsigned first = crowd_size(instructions[0], places[0]), second = crowd_size(instructions[1], places[1]);
    unsigned mean = 1; // geometric, so that one rare side counts, and two count more
    while (mean * mean < first * second)
        mean++;
    return (uint8_t)mean;
}

void publish_conflict(struct access *first, struct access *second) {
    struct common_locks common = lock_sets_compare(first->locks, second->thread);
    uintptr_t word = (first->start > second->start ? first->start : second->start) / sizeof(long);
    bool both_read = !((first->flags | second->flags) & ACCESS_WRITE);
    if (!both_read) {
        share(first, word, &common, common.earlier);
        share(second, word, &common, common.own);
    }
    unsigned flags = second->flags | (both_read ? ACCESS_CHECKS : 0) |
                     (common.has_inline ? ACCESS_LOCKED : 0) | (common.lock ? ACCESS_GUARDED : 0);
    if (!is_better_rival(first, second, flags))
        return;
    uint32_t index = published->conflict_count;
    const struct conflict *last = index ? &runtime.channel->conflicts[index - 1] : NULL;
    if (last && last->time == first->time && last->other_flags == flags &&
        last->other_thread == second->thread) {
        first->conflict = (uint16_t)index; // another word of the same access
        return;
    }
    if (!has_room_for(first, second)) {
        first->is_dropped = true;
        return;
    }
    published->origins[index] = (__typeof__(published->origins[0])){
        {first->at.instruction, second->at.instruction}, {first->place, second->place}, common.lock};
    runtime.channel->conflicts[index] = (struct conflict){.first = visit_of(first->at),
                                                          .next = visit_of(first->next),
                                                          .second = visit_of(second->at),
                                                          .thread = first->thread,
                                                          .other_thread = second->thread,
                                                          .flags = first->flags,
                                                          .other_flags = (uint16_t)flags,
                                                          .context = first->context,
                                                          .other_step = this_thread->steps,
                                                          .time = first->time,
                                                          .before_lock = visit_of(common.earlier),
                                                          .visits = first->visits,
                                                          .crowd = crowd_of(index)};
    runtime.result->conflict_count = published->conflict_count = index + 1;
    first->conflict = (uint16_t)(index + 1);
    struct awaiting *awaiting = &published->awaiting[second->thread];
    if (awaiting->next_count < MOST_AWAITING)
        awaiting->next[awaiting->next_count++] = (uint16_t)index;
    if (common.lock && awaiting->unlock_count < MOST_AWAITING)
        awaiting->unlock[awaiting->unlock_count++] = (uint16_t)index;
}

void publish_next(const struct access *first) {
    runtime.channel->conflicts[first->conflict - 1].next = visit_of(first->next);
}

void publish_follow(const struct thread *self, struct execution next) {
    struct awaiting *awaiting = &published->awaiting[self->id];
    while (awaiting->next_count)
        runtime.channel->conflicts[awaiting->next[--awaiting->next_count]].after_second = visit_of(next);
}

static void publish_unlock(const struct thread *self, uintptr_t lock) {
    struct awaiting *awaiting = &published->awaiting[self->id];
    for (uint32_t i = awaiting->unlock_count; i--;)
        if (published->origins[awaiting->unlock[i]].lock == lock) {
            runtime.channel->conflicts[awaiting->unlock[i]].other_unlock_step = self->steps + 1;
            awaiting->unlock[i] = awaiting->unlock[--awaiting->unlock_count];
        }
}
REGISTER(on_region_end, publish_unlock);

void publish_crowds(void) {
    for (uint32_t index = 0; index < published->conflict_count; index++)
        runtime.channel->conflicts[index].crowd = crowd_of(index);
}
