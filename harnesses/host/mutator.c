// The tape-aware mutator and crossover. They edit whole operations, and put each choice at a step where the
// input's own run showed that it can take effect.
#include "host.h"

#include <jostle/harness.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum { RECORD = TAPE_DATA_PER_RECORD, MOST_RECORDS = 2 * JOSTLE_MOST_OPERATIONS, MOST_CHOICES = 8 };
enum { FEW_RECORDS = 24, LOW_RANK = 1000 };

struct draft {
    struct tape_view view;
    struct choice choices[MOST_CHOICES];
    uint8_t data[MOST_RECORDS * RECORD];
    const struct sketch *sketch;
    struct random random;
};

static size_t below(struct draft *draft, size_t bound) {
    return random_below(&draft->random, bound);
}

static size_t records_in(const struct draft *draft) {
    return draft->view.data_size / RECORD;
}

static void open_draft(struct draft *draft, const uint8_t *bytes, size_t size, unsigned seed) {
    *draft = (struct draft){.random = {seed}};
    draft->view = (struct tape_view){draft->choices, 0, MOST_CHOICES, draft->data, 0, sizeof draft->data};
    tape_decode(bytes, size, &draft->view);
    draft->view.data_size = (draft->view.data_size + RECORD - 1) / RECORD * RECORD;
}

// Drops what does not fit. With no room even for the header, the result is 0.
static size_t close_draft(struct draft *draft, uint8_t *bytes, size_t capacity) {
    struct tape_view *view = &draft->view;
    size_t size;
    while ((size = tape_encode(view, bytes, capacity)) > capacity && (view->count || view->data_size))
        *(view->data_size ? &view->data_size : &view->count) -= view->data_size ? RECORD : 1;
    return size <= capacity ? size : 0;
}

static uint8_t *make_room(struct draft *draft) {
    // Appending leaves every earlier step where it was.
    size_t at = below(draft, 2) ? records_in(draft) : below(draft, records_in(draft) + 1);
    for (size_t i = draft->view.data_size; i-- > at * RECORD;)
        draft->data[i + RECORD] = draft->data[i];
    draft->view.data_size += RECORD;
    return draft->data + at * RECORD;
}

static bool is_long_enough(struct draft *draft) {
    return records_in(draft) == MOST_RECORDS || (records_in(draft) >= FEW_RECORDS && below(draft, 8));
}

static bool add_records(struct draft *draft) {
    size_t added = 0;
    for (size_t wanted = 1 + below(draft, 4); added < wanted && !is_long_enough(draft); added++) {
        uint8_t *record = make_room(draft);
        for (size_t i = 0; i < RECORD; i++)
            record[i] = (uint8_t)below(draft, 256);
    }
    return added;
}

// The same operation again, often on another thread.
static bool repeat_record(struct draft *draft) {
    uint8_t copy[RECORD];
    if (!records_in(draft) || is_long_enough(draft))
        return false;
    copy_bytes(copy, draft->data + below(draft, records_in(draft)) * RECORD, RECORD);
    copy[1] += below(draft, 3);
    copy_bytes(make_room(draft), copy, RECORD);
    return true;
}

static bool remove_record(struct draft *draft) {
    if (!records_in(draft))
        return false;
    for (size_t i = (below(draft, records_in(draft)) + 1) * RECORD; i < draft->view.data_size; i++)
        draft->data[i - RECORD] = draft->data[i];
    draft->view.data_size -= RECORD;
    return true;
}

// Early bytes of a record are the likeliest to be read.
static bool change_byte(struct draft *draft) {
    if (!records_in(draft))
        return false;
    draft->data[below(draft, records_in(draft)) * RECORD + below(draft, 1 + below(draft, RECORD))] =
        (uint8_t)below(draft, 256);
    return true;
}

// libFuzzer's own mutators know the values that the target compared its data with.
static bool mutate_data(struct draft *draft) {
    size_t size = draft->view.data_size, room = size + RECORD < sizeof draft->data ? size + RECORD : size;
    size = LLVMFuzzerMutate(draft->data, size, room);
    for (; size % RECORD; size++)
        draft->data[size] = 0;
    draft->view.data_size = size;
    return true;
}

static bool remove_choice(struct draft *draft) {
    if (!draft->view.count)
        return false;
    size_t at = below(draft, draft->view.count);
    draft->choices[at] = draft->choices[--draft->view.count];
    return true;
}

static bool add_choice(struct draft *draft, struct choice choice) {
    if (!(runtime.channel->settings.levers & LEVER_BIT(choice_lever(choice.kind))))
        return false;
    // Most bugs need one or two choices, and each further one may undo them.
    while (draft->view.count > below(draft, MOST_CHOICES))
        remove_choice(draft);
    draft->choices[draft->view.count++] = choice;
    return true;
}

#define KIND(name) (1u << POINT_##name)
#define ANY_KIND (~0u)
// After these the thread goes straight back to the target's code.
#define RETURNING (KIND(ACCESS) | KIND(WOKE))

static bool add_at_event(struct draft *draft, struct choice choice, unsigned kinds, unsigned flags) {
    const struct sketch_event *chosen = NULL;
    size_t seen = 0;
    for (size_t i = 0; i < draft->sketch->count; i++) {
        const struct sketch_event *event = &draft->sketch->events[i];
        if ((kinds >> event->kind & 1) && (event->flags & flags) == flags && !below(draft, ++seen))
            chosen = event;
    }
    if (!chosen)
        return false;
    choice.thread = chosen->thread;
    choice.step = chosen->step;
    return add_choice(draft, choice);
}

static bool add_pause(struct draft *draft) {
    struct choice pause = {.kind = CHOICE_PAUSE, .value = below(draft, 8) ? 0 : 100};
    pause.other = (uint16_t)below(draft, draft->sketch->threads + 1u);
    return add_at_event(draft, pause, ANY_KIND, EVENT_CONCURRENT | (below(draft, 4) ? EVENT_FOCUS : 0));
}

// From 1 to 256 instructions, as often under 16 as over.
static uint16_t some_instructions(struct draft *draft) {
    return (uint16_t)(1 + below(draft, 2u << below(draft, 8)));
}

static bool add_late_switch(struct draft *draft) {
    struct choice rank = {.kind = CHOICE_RANK, .value = LOW_RANK, .other = some_instructions(draft)};
    return add_at_event(draft, rank, RETURNING, EVENT_CONCURRENT | EVENT_FOCUS);
}

static bool add_signal(struct draft *draft) {
    bool is_late = below(draft, 4);
    struct choice signal = {.kind = CHOICE_SIGNAL, .value = (uint16_t)below(draft, NSIG)};
    signal.other = is_late ? some_instructions(draft) : 0;
    return add_at_event(draft, signal, is_late ? RETURNING : ANY_KIND, EVENT_HANDLER);
}

static bool add_failure(struct draft *draft) {
    struct choice failure = {.kind = CHOICE_ALLOC, .value = !below(draft, 4)};
    return add_at_event(draft, failure, KIND(MALLOC) | KIND(PYMEM) | KIND(OBJECT), EVENT_FOCUS);
}

static bool add_collection(struct draft *draft) {
    static const uint8_t kinds[] = {CHOICE_GC, CHOICE_GC, CHOICE_FINALIZER, CHOICE_FINALIZER_AT_END};
    struct choice choice = {.kind = kinds[below(draft, LENGTH_OF(kinds))],
                            .value = (uint16_t)below(draft, 3)};
    if (!draft->sketch->collects)
        return false;
    return choice_has_step(&choice) ? add_at_event(draft, choice, KIND(OBJECT) | KIND(ACCESS), EVENT_FOCUS)
                                    : add_choice(draft, choice);
}

static bool add_small_stack(struct draft *draft) {
    return add_choice(draft, (struct choice){.kind = CHOICE_STACK,
                                             .thread = (uint16_t)below(draft, draft->sketch->threads),
                                             .value = (uint16_t)below(draft, 1 + below(draft, 4))});
}

static bool nudge_choice(struct draft *draft) {
    struct choice *choice = &draft->choices[below(draft, draft->view.count)];
    if (!draft->view.count || !choice_has_step(choice))
        return false;
    size_t ahead = choice->step + below(draft, 9);
    choice->step = ahead > 4 ? (uint32_t)(ahead - 4) : 1;
    return true;
}

static const struct {
    bool (*apply)(struct draft *draft); // False if it does not apply to this tape.
    unsigned weight;
} mutations[] = {{add_records, 12}, {repeat_record, 4},  {remove_record, 3},   {change_byte, 6},
                 {mutate_data, 3},  {add_pause, 20},     {add_late_switch, 1}, {add_signal, 20},
                 {add_failure, 4},  {add_collection, 6}, {add_small_stack, 2}, {nudge_choice, 4},
                 {remove_choice, 2}};

EXPORT size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    progress.has_mutated = true;
    if (progress.is_stock || capacity < 2 * TAPE_RECORD_SIZE)
        return LLVMFuzzerMutate(bytes, size, capacity);
    struct draft draft;
    open_draft(&draft, bytes, size, seed);
    draft.sketch = feedback_sketch(hash_input(bytes, size));
    size_t total = 0;
    for (size_t i = 0; i < LENGTH_OF(mutations); i++)
        total += mutations[i].weight;
    for (bool done = false; !done;) {
        size_t pick = below(&draft, total), index = 0;
        for (; pick >= mutations[index].weight; index++)
            pick -= mutations[index].weight;
        done = mutations[index].apply(&draft);
    }
    return close_draft(&draft, bytes, capacity);
}

// The start of one tape's operations with its choices, then the end of the other's with its whole-run ones.
EXPORT size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                        size_t second_size, uint8_t *out, size_t capacity, unsigned seed) {
    // libFuzzer picks between this and the mutator evenly, and picks again after a 0.
    if (progress.is_stock || hash_word(seed) % 8)
        return 0;
    progress.has_mutated = true;
    struct draft draft, other;
    open_draft(&draft, first, first_size, seed);
    open_draft(&other, second, second_size, seed);
    draft.view.data_size = (records_in(&draft) - below(&draft, records_in(&draft) / 2 + 1)) * RECORD;
    for (size_t i = below(&draft, records_in(&other)); i < records_in(&other) && !is_long_enough(&draft);
         i++) {
        copy_bytes(draft.data + draft.view.data_size, other.data + i * RECORD, RECORD);
        draft.view.data_size += RECORD;
    }
    for (size_t i = 0; i < other.view.count; i++)
        if (!choice_has_step(&other.choices[i]))
            add_choice(&draft, other.choices[i]);
    return close_draft(&draft, out, capacity);
}
