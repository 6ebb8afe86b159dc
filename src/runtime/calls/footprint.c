#include "runtime/calls/footprint.h"

#include "runtime/calls/owners.h"
#include "runtime/python/api.h"
#include "runtime/trace/lock_sets.h"

enum {
    SLOTS = 4 * MAX_TOUCHES,
    NOT_KEPT = UINT16_MAX,
    THREAD_LOCALS = 4096,
    DEEPEST_STACK = 1 << 20,
};

static struct {
    uint32_t first_step, count, slots_used, gil_drops;
    uint32_t unfollowed,
        undropped;       // Touches from these on await the next access, or the next drop of the GIL.
    struct execution at; // of the latest access
    uint32_t code;
    struct stop gil_drop;     // the latest
    uint8_t regions[1 << 14]; // that each instruction has touched, by its hash
    struct slot {
        uint64_t key;
        uint32_t first_visit;
        uint16_t touch;
    } slots[SLOTS];
} *footprint;

void footprint_begin(const struct thread *self) {
    if (!(footprint = reserve_pages(sizeof *footprint)))
        runtime_give_up("cannot trace a call: the system is out of memory");
    footprint->first_step = self->steps;
}

static struct touch *touches(void) {
    return runtime.channel->exchange.touches;
}

// Counting visits from the start of the call holds even if the call allocates a little more in another run.
static struct stop stop_at(const struct access *access) {
    struct module_pc pc = traced_instructions[access->at.instruction].pc;
    struct visit visit = {pc, access->visits, 0};
    if (access->visits == UINT8_MAX)
        visit = (struct visit){pc, access->at.nth, access->at.since - footprint->first_step};
    return (struct stop){visit, footprint->code};
}

// A call into another binary goes through a stub that all callers share, so the instruction before names it.
static void follow(const struct access *access) {
    if (footprint->at.instruction == access->at.instruction && footprint->at.nth == access->at.nth &&
        footprint->at.since == access->at.since)
        return;
    const struct traced_instruction *instruction = &traced_instructions[access->at.instruction];
    uint32_t caller = instruction->branches ? traced_instructions[footprint->at.instruction].pc.offset : 0;
    footprint->code = (uint32_t)hash_pair(hash_pair(instruction->pc.module, instruction->pc.offset), caller);
    footprint->at = access->at;
    for (; footprint->unfollowed < footprint->count; footprint->unfollowed++)
        if (!(touches()[footprint->unfollowed].flags & TOUCH_HOLDS_GIL))
            touches()[footprint->unfollowed].stops[STOP_AFTER] = stop_at(access);
}

static void note_gil_drop(struct thread *self, enum point_kind kind, uintptr_t caller) {
    if (!footprint || self != trace_calling_thread || kind != POINT_GIL_DROP)
        return;
    count_loss(LIMIT_GIL_DROPS, ++footprint->gil_drops > MAX_GIL_DROPS);
    if (footprint->gil_drops > MAX_GIL_DROPS)
        return;
    uintptr_t depth = self->stack_top - (uintptr_t)__builtin_frame_address(0);
    footprint->gil_drop =
        (struct stop){{.nth = self->steps - footprint->first_step}, (uint32_t)hash_pair(caller, depth)};
    for (; footprint->undropped < footprint->count; footprint->undropped++)
        if (touches()[footprint->undropped].flags & TOUCH_HOLDS_GIL)
            touches()[footprint->undropped].stops[STOP_AFTER] = footprint->gil_drop;
}
REGISTER(on_point, note_gil_drop);

static bool is_type(uintptr_t address) {
    for (int level = 0; level < 2 && !(address % 8) && owners_was_mapped(address, py.header_size); level++)
        if (!read_safely(&address, address + py.header_size - sizeof address, sizeof address))
            return false;
        else if (address == (uintptr_t)py.PyType_Type)
            return true;
    return false;
}

// Every call counts references to the objects that it uses, and takes their locks. That changes nothing.
static bool is_object_header(uintptr_t address, size_t size) {
    int64_t words[3];
    if (size > sizeof *words || !read_safely(words, address & -sizeof *words, sizeof words))
        return false;
    bool is_count = size < sizeof *words || words[0] == (int32_t)words[0];
    return (is_count && is_type((uintptr_t)words[1])) ||
           (py.free_threaded && size < sizeof *words && is_type((uintptr_t)words[2]));
}

static bool is_own_stack(uintptr_t address) {
    uintptr_t low = (uintptr_t)__builtin_frame_address(0) - DEEPEST_STACK;
    return address >= low && address < (uintptr_t)__builtin_thread_pointer() + THREAD_LOCALS;
}

static bool is_interpreters(const struct access *access) {
    return traced_instructions[access->at.instruction].pc.module == py.module->id;
}

// Its caches and counters are static, and so are the types whose versions it keeps.
static bool is_interpreters_affair(const struct access *access, uintptr_t address) {
    return !(access->flags & ACCESS_FOCUS) && is_interpreters(access) && module_at(address);
}

static struct slot *slot_of(uint64_t key) {
    size_t at = key % SLOTS;
    while (footprint->slots[at].key && footprint->slots[at].key != key)
        at = (at + 1) % SLOTS;
    return &footprint->slots[at];
}

static struct touch new_touch(const struct access *access, const struct owned_region *region, uintptr_t start,
                              size_t size) {
    struct touch touch = {
        .region = region->name, .start = UINT32_MAX, .code = footprint->code, .access = access->flags};
    if ((access->flags & ACCESS_WRITE) && is_object_header(start, size))
        touch.access &= (uint16_t)~ACCESS_WRITE;
    touch.flags = (region->owner == OWNED_BY_SUBJECT ? TOUCH_SUBJECT : 0) |
                  (is_interpreters(access) ? TOUCH_BY_INTERPRETER : 0) |
                  (access->holds_gil ? TOUCH_HOLDS_GIL : 0) |
                  (lock_set_of(access->thread) ? TOUCH_HOLDS_LOCK : 0) |
                  (start + size >= region->end && size > 2 * sizeof(long) ? TOUCH_WHOLE_BLOCK : 0);
    touch.stops[STOP_BEFORE] = access->holds_gil ? footprint->gil_drop : stop_at(access);
    return touch;
}

static bool has_room(void) {
    uint8_t *regions = &footprint->regions[footprint->code % LENGTH_OF(footprint->regions)];
    count_loss(LIMIT_TOUCHED_REGIONS, *regions == MAX_TOUCHED_REGIONS);
    count_loss(LIMIT_TOUCHES, footprint->count == MAX_TOUCHES);
    if (*regions == MAX_TOUCHED_REGIONS || footprint->count == MAX_TOUCHES)
        return false;
    ++*regions;
    return true;
}

static void take_access(const struct access *access, uintptr_t start, size_t size) {
    if (!footprint || !access->at.instruction)
        return;
    follow(access);
    bool is_lock = size == 1 && (access->flags & ACCESS_ATOMIC);
    if (is_lock || (access->flags & ACCESS_BOOKKEEPING) || is_own_stack(start))
        return;
    struct owned_region region = owners_region_at(start);
    // A debug allocator fills a block before the block is known to be the call's.
    bool is_being_made =
        trace_calling_thread && trace_calling_thread->allocating && !trace_calling_thread->freeing;
    if (region.owner == OWNED_BY_CALL ||
        (region.owner == OWNED_BY_PROCESS && (is_being_made || is_interpreters_affair(access, start))))
        return;
    // Under the GIL, the same access after another drop is another chance for a race.
    uint64_t key = hash_pair(hash_pair(region.name, footprint->code),
                             (uint64_t)footprint->gil_drop.code << 1 | (access->flags & ACCESS_WRITE)) |
                   1;
    struct slot *slot = slot_of(key);
    if (!slot->key) {
        if (2 * footprint->slots_used >= SLOTS) {
            count_loss(LIMIT_TOUCHES, 1);
            return;
        }
        footprint->slots_used++;
        *slot = (struct slot){key, access->visits, has_room() ? (uint16_t)footprint->count : NOT_KEPT};
        if (slot->touch != NOT_KEPT)
            touches()[footprint->count++] = new_touch(access, &region, start, size);
        runtime.channel->exchange.run.touch_count = footprint->count;
    }
    if (slot->touch == NOT_KEPT)
        return;
    struct touch *touch = &touches()[slot->touch];
    uint32_t from = (uint32_t)(start - region.start),
             to = (uint32_t)((start + size < region.end ? start + size : region.end) - region.start);
    touch->start = from < touch->start ? from : touch->start;
    touch->end = to > touch->end ? to : touch->end;
    if (!access->holds_gil && !touch->stops[STOP_MIDWAY].visit.nth && access->visits != slot->first_visit) {
        touch->stops[STOP_MIDWAY] = stop_at(access);
        touch->stops[STOP_MIDWAY].code++;
    }
}
REGISTER(on_call_access, take_access);
