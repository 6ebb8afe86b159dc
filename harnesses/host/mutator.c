// libFuzzer's mutator and crossover, made of the edits in model/mutate.h.
#include "host.h"

#include "model/mutate.h"

#include <jostle/harness.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

enum {
    RECORD = TAPE_DATA_PER_RECORD,
    MOST_RECORDS = 4096 / TAPE_RECORD_SIZE, // libFuzzer's default -max_len
    MOST_CHOICES = 8,                       // Most bugs need one or two, and each further one may undo them.
    HELD_PAUSE_ODDS = 8,
    HOLD_MS = 100,
    CROSSOVER_ODDS = 8, // libFuzzer picks the crossover half of the time, and picks again if it declines.
};

struct draft {
    struct mutator mutator;
    struct tape_view tape;
    struct random random;
    struct choice choices[MOST_CHOICES];
    uint8_t data[MOST_RECORDS * RECORD];
};

static void open_draft(struct draft *draft, const uint8_t *bytes, size_t size, unsigned seed) {
    const struct run_sample *sample = feedback_sample(hash_input(bytes, size));
    draft->random = (struct random){seed};
    draft->tape = (struct tape_view){draft->choices, 0, MOST_CHOICES, draft->data, 0, sizeof draft->data};
    if (progress.has_operations)
        draft->tape.data_capacity = JOSTLE_MOST_OPERATIONS * RECORD;
    draft->mutator =
        (struct mutator){.tape = &draft->tape,
                         .random = &draft->random,
                         .levers = runtime.channel->settings.levers,
                         .events = sample->events,
                         .event_count = sample->count,
                         .thread_count = sample->thread_count,
                         .data_used = sample->data_used,
                         .has_focus = true,
                         .counts_instructions = runtime.channel->abilities.counts_instructions,
                         .hold_ms = random_one_in(&draft->random, HELD_PAUSE_ODDS) ? HOLD_MS : 0};
    if (!runtime.channel->abilities.gc_trigger)
        draft->mutator.levers &= ~levers_with(LEVER_NEEDS_COLLECTOR);
    tape_decode(bytes, size, &draft->tape);
}

// Keeps to libFuzzer's -max_len. With no room even for the header, the result is 0.
static size_t close_draft(struct draft *draft, uint8_t *bytes, size_t capacity) {
    struct tape_view *tape = &draft->tape;
    size_t size;
    while ((size = tape_encode(tape, bytes, capacity)) > capacity && (tape->count || tape->data_size))
        if (tape->data_size)
            tape->data_size = (tape->data_size - 1) / RECORD * RECORD;
        else
            tape->count--;
    return size <= capacity ? size : 0;
}

// libFuzzer's own mutators know the values that the target compared its data with.
static bool mutate_with_libfuzzer(struct mutator *mutator) {
    struct tape_view *tape = mutator->tape;
    size_t room =
        tape->data_size + RECORD <= tape->data_capacity ? tape->data_size + RECORD : tape->data_size;
    tape->data_size = LLVMFuzzerMutate(tape->data, tape->data_size, room);
    return true;
}

static bool add_choice(struct mutator *mutator) {
    if (mutator->tape->count == MOST_CHOICES)
        mutate_remove_choice(mutator);
    if (!mutate_add_any_choice(mutator))
        return false;
    struct choice added = mutator->tape->choices[--mutator->tape->count];
    while (mutator->tape->count > random_below(mutator->random, MOST_CHOICES))
        mutate_remove_choice(mutator);
    mutator->tape->choices[mutator->tape->count++] = added;
    return true;
}

// Operations take whole records, whatever they draw from them.
static bool redraw_data(struct mutator *mutator) {
    return !progress.has_operations && mutate_drawn_bytes(mutator);
}

static const struct {
    bool (*apply)(struct mutator *mutator);
    unsigned weight;
} mutations[] = {{mutate_add_records, 12},  {mutate_repeat_record, 4},  {mutate_remove_record, 3},
                 {mutate_change_record, 6}, {mutate_with_libfuzzer, 3}, {redraw_data, 6},
                 {add_choice, 56},          {mutate_move_choice, 4},    {mutate_remove_choice, 2}};

EXPORT size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
    progress.has_mutated = true;
    if (progress.is_stock || capacity < 2 * TAPE_RECORD_SIZE)
        return LLVMFuzzerMutate(bytes, size, capacity);
    struct draft draft;
    open_draft(&draft, bytes, size, seed);
    size_t total = 0;
    for (size_t i = 0; i < LENGTH_OF(mutations); i++)
        total += mutations[i].weight;
    for (bool done = false; !done;) {
        size_t pick = random_below(&draft.random, total), index = 0;
        for (; pick >= mutations[index].weight; index++)
            pick -= mutations[index].weight;
        done = mutations[index].apply(&draft.mutator);
    }
    return close_draft(&draft, bytes, capacity);
}

EXPORT size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                        size_t second_size, uint8_t *out, size_t capacity, unsigned seed) {
    if (progress.is_stock || hash_word(seed) % CROSSOVER_ODDS)
        return 0;
    progress.has_mutated = true;
    struct draft draft, other;
    open_draft(&draft, first, first_size, seed);
    open_draft(&other, second, second_size, seed);
    mutate_cross(&draft.mutator, &other.tape);
    return close_draft(&draft, out, capacity);
}
