// Properties of the tape, on seeded random input.
#include "model/channel.h"
#include "util/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    TRIALS = 2000,
    MOST_RECORDS = 40,
    MOST_BYTES = MOST_RECORDS * TAPE_RECORD_SIZE,
    ROOM = 4 * MOST_BYTES
};

struct decoded {
    struct tape_view view;
    struct choice choices[MOST_RECORDS];
    uint8_t data[MOST_BYTES];
};

static void decode(struct decoded *to, const uint8_t *bytes, size_t size) {
    to->view = (struct tape_view){to->choices, 0, MOST_RECORDS, to->data, 0, MOST_BYTES};
    tape_decode(bytes, size, &to->view);
}

static size_t random_bytes(struct random *random, uint8_t *bytes) {
    size_t size = random_below(random, MOST_BYTES + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_below(random, 256);
    return size;
}

static bool choices_equal(struct choice first, struct choice second) {
    return first.kind == second.kind && first.thread == second.thread && first.value == second.value &&
           first.other == second.other && first.step == second.step && pc_equals(first.pc, second.pc) &&
           first.since == second.since;
}

static void assert_same(const struct tape_view *first, const struct tape_view *second) {
    assert_int_equal(first->count, second->count);
    for (size_t i = 0; i < first->count; i++)
        assert_true(choices_equal(first->choices[i], second->choices[i]));
    assert_int_equal(first->data_size, second->data_size);
    assert_memory_equal(first->data, second->data, first->data_size);
}

static void any_bytes_are_a_tape_that_can_be_written_back(void **state) {
    (void)state;
    struct random random = {1};
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t bytes[MOST_BYTES], written[ROOM];
        struct decoded first, second;
        decode(&first, bytes, random_bytes(&random, bytes));
        for (size_t i = 0; i < first.view.count; i++)
            assert_true(first.choices[i].kind >= CHOICE_PAUSE &&
                        (int)first.choices[i].kind < CHOICE_KIND_COUNT);
        decode(&second, written, tape_encode(&first.view, written, sizeof written));
        assert_same(&first.view, &second.view);
    }
}

static void every_choice_can_be_written(void **state) {
    (void)state;
    struct random random = {2};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct choice choice = {
            (uint8_t)(1 + random_below(&random, CHOICE_KIND_COUNT - 1)),
            (uint16_t)random_below(&random, 1 << 16), (uint16_t)random_below(&random, 1 << 16),
            (uint16_t)random_below(&random, 1 << 16), (uint32_t)random_below(&random, UINT32_MAX)};
        if (!choice_kind_name(choice.kind)) // The number is kept for a later kind.
            continue;
        if (choice.kind == CHOICE_PAUSE)
            choice.pc = (struct module_pc){(uint32_t)trial + 1, (uint32_t)random_below(&random, UINT32_MAX)};
        if (choice.pc.module && random_one_in(&random, 2))
            choice.since = (uint32_t)random_below(&random, UINT32_MAX);
        uint8_t written[ROOM];
        struct decoded read;
        struct tape_view view = {.choices = &choice, .count = 1};
        decode(&read, written, tape_encode(&view, written, sizeof written));
        assert_int_equal(read.view.count, 1);
        assert_true(choices_equal(read.choices[0], choice));
    }
}

// The edited record's own choice may change, and the place of the next one.
static void one_edit_changes_at_most_two_choices(void **state) {
    (void)state;
    struct random random = {3};
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t bytes[MOST_BYTES] = {0};
        size_t size = random_bytes(&random, bytes), same = 0;
        struct decoded before, after;
        decode(&before, bytes, size);
        bytes[random_below(&random, size ? size : 1)] = (uint8_t)random_below(&random, 256);
        decode(&after, bytes, size);
        size_t was = before.view.count, is = after.view.count, fewer = was < is ? was : is;
        while (same < fewer && choices_equal(before.choices[same], after.choices[same]))
            same++;
        for (size_t back = 1;
             same < fewer && choices_equal(before.choices[was - back], after.choices[is - back]); back++)
            same++;
        assert_true(was - same <= 2 && is - same <= 2);
    }
}

static void nothing_is_written_past_a_capacity(void **state) {
    (void)state;
    struct random random = {4};
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t bytes[MOST_BYTES], data[4] = {[3] = 0xAA}, written[ROOM] = {0};
        struct choice choices[2] = {[1].kind = 0xAA};
        struct tape_view view = {.choices = choices, .capacity = 1, .data = data, .data_capacity = 3};
        tape_decode(bytes, random_bytes(&random, bytes), &view);
        assert_true(view.count <= 1 && view.data_size <= 3 && choices[1].kind == 0xAA && data[3] == 0xAA);
        size_t needed = tape_encode(&view, NULL, 0);
        assert_int_equal(tape_encode(&view, written, needed - 1), needed);
        assert_int_equal(written[needed - 1] | written[1], 0);
    }
}

static void zeros_are_the_empty_tape_and_only_a_header_declares_a_format(void **state) {
    (void)state;
    uint8_t bytes[MOST_BYTES] = {0};
    struct decoded read;
    decode(&read, bytes, sizeof bytes);
    assert_int_equal(read.view.count + read.view.data_size, 0);
    assert_int_equal(tape_format_of(bytes, sizeof bytes), TAPE_FORMAT);
    assert_int_equal(tape_encode(&read.view, bytes, sizeof bytes), TAPE_RECORD_SIZE);
    bytes[TAPE_RECORD_SIZE - 1]++;
    assert_int_equal(tape_format_of(bytes, sizeof bytes), TAPE_FORMAT + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_are_a_tape_that_can_be_written_back),
        cmocka_unit_test(every_choice_can_be_written),
        cmocka_unit_test(one_edit_changes_at_most_two_choices),
        cmocka_unit_test(nothing_is_written_past_a_capacity),
        cmocka_unit_test(zeros_are_the_empty_tape_and_only_a_header_declares_a_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
