#include "model/tape.h"

// The first byte of a record. From FIRST_DATA up it is data, so that half of all random records are.
enum { KIND_MASK = 31, RECORD_PC = CHOICE_KIND_COUNT, FIRST_DATA = 128, WIDEST = 0xFF };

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

void tape_decode(const uint8_t *bytes, size_t size, struct tape_view *view) {
    struct module_pc pc = {0};
    uint32_t since = 0;
    view->count = view->data_size = view->dropped_choices = view->dropped_data = 0;
    for (size_t at = 0; at < size; at += TAPE_RECORD_SIZE) {
        uint8_t record[TAPE_RECORD_SIZE];
        for (size_t i = 0; i < TAPE_RECORD_SIZE; i++)
            record[i] = at + i < size ? bytes[at + i] : 0;
        unsigned kind = record[0] & KIND_MASK;
        if (record[0] >= FIRST_DATA) {
            for (size_t i = 1; i < TAPE_RECORD_SIZE; i++)
                if (view->data_size < view->data_capacity)
                    view->data[view->data_size++] = record[i];
                else
                    view->dropped_data += record[i] != 0;
        } else if (kind == RECORD_PC) {
            since = pc.module ? 0 : pc.offset; // A place in no module gives the next one its `since`.
            pc = (struct module_pc){load(record + 4, 32), load(record + 8, 32)};
            continue;
        } else if (kind != CHOICE_NONE && choice_kind_name(kind) && view->count == view->capacity) {
            view->dropped_choices++;
        } else if (kind != CHOICE_NONE && choice_kind_name(kind)) {
            bool has_pc = pc.module && choice_kind_has(kind, CHOICE_AT_PC);
            view->choices[view->count++] = (struct choice){
                .kind = (uint8_t)kind,
                .thread = (uint16_t)load(record + 2, thread_bits[record[1] & 3]),
                .step = load(record + 4, step_bits[record[1] >> 4]),
                .value = (uint16_t)load(record + 8, 16),
                .other = (uint16_t)load(record + 10, thread_bits[record[1] >> 2 & 3]),
                .pc = has_pc ? pc : (struct module_pc){0},
                .since = has_pc ? since : 0,
            };
        }
        pc = (struct module_pc){0};
    }
    while (view->data_size && !view->data[view->data_size - 1])
        view->data_size--;
}

static uint8_t *store_place(uint8_t *bytes, struct module_pc pc) {
    store(bytes, RECORD_PC, 32);
    store(bytes + 4, pc.module, 32);
    store(bytes + 8, pc.offset, 32);
    return bytes + TAPE_RECORD_SIZE;
}

size_t tape_encode(const struct tape_view *view, uint8_t *bytes, size_t capacity) {
    size_t records = 1 + (view->data_size + TAPE_DATA_PER_RECORD - 1) / TAPE_DATA_PER_RECORD;
    for (size_t i = 0; i < view->count; i++)
        records += !view->choices[i].pc.module ? 1 : view->choices[i].since ? 3 : 2;
    if (records * TAPE_RECORD_SIZE > capacity)
        return records * TAPE_RECORD_SIZE;

    for (size_t i = 0; i < TAPE_RECORD_SIZE; i++)
        *bytes++ = header[i];
    for (size_t i = 0; i < view->count; i++, bytes += TAPE_RECORD_SIZE) {
        const struct choice *choice = &view->choices[i];
        if (choice->pc.module && choice->since)
            bytes = store_place(bytes, (struct module_pc){0, choice->since});
        if (choice->pc.module)
            bytes = store_place(bytes, choice->pc);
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
