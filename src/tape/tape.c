#include "tape/tape.h"

// The first byte of a record. From FIRST_DATA up it is data, so that half of all random records are.
enum { KIND_MASK = 31, RECORD_PLACE = 31, FIRST_DATA = 128, WIDEST = 0xFF };

// Its first byte is CHOICE_NONE, so the header is a record that chooses nothing.
static const uint8_t header[TAPE_RECORD_SIZE] = {0,   'j', 'o', 's', 't', 'l',
                                                 'e', 't', 'a', 'p', 'e', TAPE_FORMAT};

// The second byte says how many bits of the thread and step count. Random bytes thus give small numbers,
// which are the ones that a run offers, and every number can still be written.
static const uint8_t thread_bits[4] = {1, 2, 3, 16};
static const uint8_t step_bits[16] = {3, 4, 5, 5, 6, 6, 7, 7, 8, 9, 10, 11, 12, 14, 17, 32};

static uint32_t load(const uint8_t *at, unsigned bits) {
    uint64_t value = 0;
    for (unsigned i = 0; i * 8 < bits; i++)
        value |= (uint64_t)at[i] << (8 * i);
    return (uint32_t)(value & ((UINT64_C(1) << bits) - 1));
}

static void store(uint8_t *at, uint32_t value, unsigned bits) {
    for (unsigned i = 0; i * 8 < bits; i++)
        at[i] = (uint8_t)(value >> (8 * i));
}

static bool takes_place(unsigned kind) {
    return kind == CHOICE_PAUSE || kind == CHOICE_RANK || kind == CHOICE_SIGNAL;
}

void tape_decode(const uint8_t *bytes, size_t size, struct tape_view *view) {
    struct place place = {0};
    view->count = view->data_size = 0;
    for (size_t at = 0; at < size; at += TAPE_RECORD_SIZE) {
        uint8_t record[TAPE_RECORD_SIZE];
        for (size_t i = 0; i < TAPE_RECORD_SIZE; i++)
            record[i] = at + i < size ? bytes[at + i] : 0;
        unsigned kind = record[0] & KIND_MASK;
        if (record[0] >= FIRST_DATA) {
            for (size_t i = 1; i < TAPE_RECORD_SIZE && view->data_size < view->data_capacity; i++)
                view->data[view->data_size++] = record[i];
        } else if (kind == RECORD_PLACE) {
            place = (struct place){load(record + 4, 32), load(record + 8, 32)};
            continue;
        } else if (kind != CHOICE_NONE && kind < CHOICE_KIND_COUNT && view->count < view->capacity) {
            view->choices[view->count++] = (struct choice){
                .kind = (uint8_t)kind,
                .thread = (uint16_t)load(record + 2, thread_bits[record[1] & 3]),
                .step = load(record + 4, step_bits[record[1] >> 4]),
                .value = (uint16_t)load(record + 8, 16),
                .other = (uint16_t)load(record + 10, thread_bits[record[1] >> 2 & 3]),
                .place = place.module && takes_place(kind) ? place : (struct place){0},
            };
        }
        place = (struct place){0};
    }
    while (view->data_size && !view->data[view->data_size - 1])
        view->data_size--;
}

size_t tape_encode(const struct tape_view *view, uint8_t *bytes, size_t capacity) {
    size_t records = 1 + (view->data_size + TAPE_DATA_PER_RECORD - 1) / TAPE_DATA_PER_RECORD;
    for (size_t i = 0; i < view->count; i++)
        records += view->choices[i].place.module ? 2 : 1;
    if (records * TAPE_RECORD_SIZE > capacity)
        return records * TAPE_RECORD_SIZE;

    for (size_t i = 0; i < TAPE_RECORD_SIZE; i++)
        *bytes++ = header[i];
    for (size_t i = 0; i < view->count; i++, bytes += TAPE_RECORD_SIZE) {
        const struct choice *choice = &view->choices[i];
        if (choice->place.module) {
            store(bytes, RECORD_PLACE, 32);
            store(bytes + 4, choice->place.module, 32);
            store(bytes + 8, choice->place.offset, 32);
            bytes += TAPE_RECORD_SIZE;
        }
        bytes[0] = choice->kind;
        bytes[1] = WIDEST;
        store(bytes + 2, choice->thread, 16);
        store(bytes + 4, choice->step, 32);
        store(bytes + 8, choice->value, 16);
        store(bytes + 10, choice->other, 16);
    }
    for (size_t at = 0; at < view->data_size;) {
        *bytes++ = FIRST_DATA;
        for (size_t i = 0; i < TAPE_DATA_PER_RECORD; i++, at++)
            *bytes++ = at < view->data_size ? view->data[at] : 0;
    }
    return records * TAPE_RECORD_SIZE;
}

unsigned tape_format_of(const uint8_t *bytes, size_t size) {
    if (size < TAPE_RECORD_SIZE)
        return TAPE_FORMAT;
    for (size_t i = 0; i < TAPE_RECORD_SIZE - 1; i++)
        if (bytes[i] != header[i])
            return TAPE_FORMAT;
    return bytes[TAPE_RECORD_SIZE - 1];
}

static const struct {
    const char *name;
    enum lever lever;
} kinds[CHOICE_KIND_COUNT] = {
    [CHOICE_NONE] = {"none", LEVER_COUNT},
    [CHOICE_PAUSE] = {"pause", LEVER_SCHEDULE},
    [CHOICE_RANK] = {"rank", LEVER_SCHEDULE},
    [CHOICE_GC] = {"gc", LEVER_GC},
    [CHOICE_ALLOC] = {"alloc", LEVER_ALLOC},
    [CHOICE_FINALIZER] = {"finalizer", LEVER_FINALIZER},
    [CHOICE_SIGNAL] = {"signal", LEVER_SIGNAL},
    [CHOICE_STACK] = {"stack", LEVER_STACK},
    [CHOICE_GC_AT_END] = {"gc-at-end", LEVER_GC},
    [CHOICE_FINALIZER_AT_END] = {"finalizer-at-end", LEVER_FINALIZER},
    [CHOICE_SHUTDOWN] = {"shutdown", LEVER_SHUTDOWN},
    [CHOICE_HEAP] = {"heap", LEVER_COUNT},
};

enum lever choice_lever(enum choice_kind kind) {
    return kinds[kind].lever;
}

const char *choice_kind_name(enum choice_kind kind) {
    return kinds[kind].name;
}

const char *lever_name(enum lever lever) {
    static const char *const names[LEVER_COUNT] = {"schedule", "gc",    "alloc",   "finalizer",
                                                   "signal",   "stack", "shutdown"};
    return lever < LEVER_COUNT ? names[lever] : NULL;
}
