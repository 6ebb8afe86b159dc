#include "model/mutate.h"

enum {
    RECORD = TAPE_DATA_PER_RECORD,
    FEW_RECORDS = 24,   // Longer tapes are slower and seldom find more, so they grow only now and then.
    DEFAULT_WEIGHT = 2, // of a kind of choice whose row gives none
    LOW_RANK = 1000,
    LONGEST_MOVE = 4,
    SPARE_BYTES = 64,
};

static size_t below(struct mutator *mutator, size_t bound) {
    return random_below(mutator->random, bound);
}

static bool one_in(struct mutator *mutator, size_t odds) {
    return random_one_in(mutator->random, odds);
}

static bool is_switched_on(const struct mutator *mutator, enum choice_kind kind) {
    return choice_kind_name(kind) &&
           (levers_and_implied(mutator->levers) & ALL_LEVERS & LEVER_BIT(choice_lever(kind)));
}

static bool can_take(const struct mutator *mutator, const struct event *event, const struct choice *choice,
                     unsigned flags) {
    // Only after these does the thread go straight back to the target's code.
    bool returns = event->kind == POINT_ACCESS || event->kind == POINT_WOKE;
    if ((event->flags & flags) != flags)
        return false;
    if (choice->kind == CHOICE_PAUSE)
        return !mutator->is_worth_a_pause || mutator->is_worth_a_pause(event);
    return !choice->other || returns;
}

// Gives the choice the thread and step of an event that has the flags. Each has the same chance.
static bool place(struct mutator *mutator, struct choice *choice, unsigned flags) {
    size_t seen = 0;
    for (const struct event *event = mutator->events; event < mutator->events + mutator->event_count; event++)
        if (can_take(mutator, event, choice, flags) && one_in(mutator, ++seen)) {
            choice->thread = event->thread;
            choice->step = event->step;
        }
    return seen;
}

static bool place_in_focus_first(struct mutator *mutator, struct choice *choice) {
    unsigned flags = choice_rows[choice->kind].needs_event;
    if (!mutator->has_focus)
        return place(mutator, choice, flags);
    if (flags & EVENT_ALLOCATES) // No other allocation is allowed to fail.
        return place(mutator, choice, flags | EVENT_FOCUS);
    return (!one_in(mutator, 4) && place(mutator, choice, flags | EVENT_FOCUS)) ||
           place(mutator, choice, flags);
}

// From 1 to 256, as often under 16 as over.
static uint16_t some_instructions(struct mutator *mutator) {
    return (uint16_t)(1 + below(mutator, 2u << below(mutator, 8)));
}

static struct choice draw_choice(struct mutator *mutator, enum choice_kind kind) {
    struct choice choice = {.kind = (uint8_t)kind};
    unsigned values = choice_rows[kind].values;
    if (kind == CHOICE_PAUSE) {
        choice.value = mutator->hold_ms;
        choice.other = (uint16_t)below(mutator, mutator->thread_count + 1);
        return choice;
    }
    if (kind == CHOICE_RANK)
        choice.value = LOW_RANK;
    else if (!one_in(mutator, 3)) // Zero is the plainest value, and the likeliest to be enough.
        choice.value = (uint16_t)below(mutator, values ? values : UINT16_MAX + 1);
    if (mutator->counts_instructions && choice_kind_has(kind, CHOICE_AT_PC) &&
        (kind == CHOICE_RANK || !one_in(mutator, 4)))
        choice.other = some_instructions(mutator);
    if (choice_kind_has(kind, CHOICE_FOR_THREAD))
        choice.thread = (uint16_t)below(mutator, mutator->thread_count);
    return choice;
}

// A run reads only the first choice of a kind that has no step.
static bool is_repeat(const struct tape_view *tape, const struct choice *choice) {
    for (size_t i = 0; i < tape->count && !choice_has_step(choice); i++)
        if (tape->choices[i].kind == choice->kind && tape->choices[i].thread == choice->thread)
            return true;
    return false;
}

static bool append(struct tape_view *tape, const struct choice *choice) {
    if (tape->count == tape->capacity || is_repeat(tape, choice))
        return false;
    tape->choices[tape->count++] = *choice;
    return true;
}

bool mutate_add_choice(struct mutator *mutator, enum choice_kind kind) {
    if (!is_switched_on(mutator, kind) || choice_kind_has(kind, CHOICE_NEEDS_TRACE))
        return false;
    struct choice choice = draw_choice(mutator, kind);
    return (!choice_has_step(&choice) || place_in_focus_first(mutator, &choice)) &&
           append(mutator->tape, &choice);
}

static unsigned weight_of(enum choice_kind kind) {
    if (choice_lever(kind) == LEVER_NONE || !choice_kind_name(kind) ||
        choice_kind_has(kind, CHOICE_NEEDS_TRACE))
        return 0;
    return choice_rows[kind].weight ? choice_rows[kind].weight : DEFAULT_WEIGHT;
}

bool mutate_add_any_choice(struct mutator *mutator) {
    unsigned total = 0, kind = 0;
    for (unsigned each = 0; each < CHOICE_KIND_COUNT; each++)
        total += weight_of(each);
    for (size_t pick = below(mutator, total); pick >= weight_of(kind); kind++)
        pick -= weight_of(kind);
    return mutate_add_choice(mutator, kind);
}

bool mutate_remove_choice(struct mutator *mutator) {
    struct tape_view *tape = mutator->tape;
    if (!tape->count)
        return false;
    size_t at = below(mutator, tape->count);
    tape->choices[at] = tape->choices[--tape->count];
    return true;
}

bool mutate_move_choice(struct mutator *mutator) {
    struct choice *choice = &mutator->tape->choices[below(mutator, mutator->tape->count)];
    if (!mutator->tape->count || !choice_has_step(choice))
        return false;
    size_t ahead = choice->step + below(mutator, 2 * LONGEST_MOVE + 1);
    choice->step = ahead > LONGEST_MOVE ? (uint32_t)(ahead - LONGEST_MOVE) : 1;
    return true;
}

static size_t least(size_t first, size_t second) {
    return first < second ? first : second;
}

bool mutate_drawn_bytes(struct mutator *mutator) {
    struct tape_view *tape = mutator->tape;
    if (!mutator->data_used)
        return false;
    if (!one_in(mutator, 4)) // Other data moves every step, so the choices would act somewhere else.
        tape->count = 0;
    size_t kept =
        one_in(mutator, 4) ? below(mutator, tape->data_size) : least(tape->data_size, mutator->data_used);
    tape->data_size = least((size_t)mutator->data_used + SPARE_BYTES, tape->data_capacity);
    for (size_t i = kept; i < tape->data_size; i++)
        tape->data[i] = (uint8_t)random_next(mutator->random);
    for (size_t edits = kept ? 1 + below(mutator, 4) : 0; edits--;)
        tape->data[below(mutator, kept)] = (uint8_t)random_next(mutator->random);
    return true;
}

// Pads the last one with zeros, which is what a run would draw there.
static size_t count_records(struct tape_view *tape) {
    while (tape->data_size % RECORD && tape->data_size < tape->data_capacity)
        tape->data[tape->data_size++] = 0;
    return tape->data_size / RECORD;
}

static bool may_grow(struct mutator *mutator) {
    size_t count = count_records(mutator->tape);
    return (count + 1) * RECORD <= mutator->tape->data_capacity &&
           (count < FEW_RECORDS || one_in(mutator, 8));
}

static void insert_record(struct mutator *mutator, const uint8_t record[RECORD]) {
    struct tape_view *tape = mutator->tape;
    size_t count = count_records(tape);
    // Appending leaves every earlier step where it was.
    size_t at = RECORD * (one_in(mutator, 2) ? count : below(mutator, count + 1));
    for (size_t i = tape->data_size; i-- > at;)
        tape->data[i + RECORD] = tape->data[i];
    for (size_t i = 0; i < RECORD; i++)
        tape->data[at + i] = record[i];
    tape->data_size += RECORD;
}

bool mutate_add_records(struct mutator *mutator) {
    size_t added = 0;
    for (size_t wanted = 1 + below(mutator, 4); added < wanted && may_grow(mutator); added++) {
        uint8_t record[RECORD];
        for (size_t i = 0; i < RECORD; i++)
            record[i] = (uint8_t)random_next(mutator->random);
        insert_record(mutator, record);
    }
    return added;
}

bool mutate_repeat_record(struct mutator *mutator) {
    uint8_t record[RECORD];
    size_t count = count_records(mutator->tape), from = below(mutator, count) * RECORD;
    if (!count || !may_grow(mutator))
        return false;
    for (size_t i = 0; i < RECORD; i++)
        record[i] = mutator->tape->data[from + i];
    record[1] += below(mutator, 3); // often on another thread
    insert_record(mutator, record);
    return true;
}

bool mutate_remove_record(struct mutator *mutator) {
    struct tape_view *tape = mutator->tape;
    size_t count = count_records(tape);
    if (!count)
        return false;
    for (size_t i = (below(mutator, count) + 1) * RECORD; i < tape->data_size; i++)
        tape->data[i - RECORD] = tape->data[i];
    tape->data_size -= RECORD;
    return true;
}

bool mutate_change_record(struct mutator *mutator) {
    size_t count = count_records(mutator->tape);
    if (!count)
        return false;
    size_t within = below(mutator, 1 + below(mutator, RECORD)); // Early bytes are the likeliest to be read.
    mutator->tape->data[below(mutator, count) * RECORD + within] = (uint8_t)random_next(mutator->random);
    return true;
}

void mutate_cross(struct mutator *mutator, const struct tape_view *other) {
    struct tape_view *tape = mutator->tape;
    size_t count = count_records(tape), other_count = (other->data_size + RECORD - 1) / RECORD;
    tape->data_size = (count - below(mutator, count / 2 + 1)) * RECORD;
    for (size_t from = below(mutator, other_count); from < other_count && may_grow(mutator); from++)
        for (size_t i = from * RECORD; i < (from + 1) * RECORD; i++)
            tape->data[tape->data_size++] = i < other->data_size ? other->data[i] : 0;
    for (size_t i = 0; i < other->count; i++)
        if (!choice_has_step(&other->choices[i]) && is_switched_on(mutator, other->choices[i].kind))
            append(tape, &other->choices[i]);
}
