// The decoder is plain arithmetic, so it is tested on any processor. The encodings are an assembler's.
#include "runtime/arch/aarch64/decode.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { PC = 0x40000000 };

void runtime_assertion_failed(const char *function, const char *condition) {
    fail_msg("%s: %s", function, condition);
    abort();
}

static void each_form_of_access_has_its_size_place_and_direction(void **state) {
    (void)state;
    enum effect { READ, WRITE, UPDATE, SWAP };
    static const struct {
        const char *text;
        uint32_t instruction;
        unsigned size, base;
        int32_t offset;
        enum effect effect;
    } rows[] = {
        {"ldrb w1, [x2, 4095]", 0x397FFC41, 1, 2, 4095, READ},
        {"str x1, [x29, 32760]", 0xF93FFFA1, 8, 29, 32760, WRITE},
        {"ldrsw x1, [x2, 8]", 0xB9800841, 4, 2, 8, READ},
        {"ldr q1, [x2, 65520]", 0x3DFFFC41, 16, 2, 65520, READ},
        {"str h1, [x2, 6]", 0x7D000C41, 2, 2, 6, WRITE},
        {"str q1, [x2, 16]", 0x3D800441, 16, 2, 16, WRITE},
        {"sturh w1, [x2, -256]", 0x78100041, 2, 2, -256, WRITE},
        {"ldr x1, [x2, -8]!", 0xF85F8C41, 8, 2, -8, READ},
        {"str w1, [x2], 4", 0xB8004441, 4, 2, 0, WRITE},
        {"ldp w1, w3, [x2, -8]", 0x297F0C41, 8, 2, -8, READ},
        {"ldpsw x1, x3, [x2, 8]", 0x69410C41, 8, 2, 8, READ},
        {"stp x1, x3, [x2], 16", 0xA8810C41, 16, 2, 0, WRITE},
        {"stp q1, q3, [x2, -64]!", 0xADBE0C41, 32, 2, -64, WRITE},
        {"ldnp d1, d3, [x2, 16]", 0x6C410C41, 16, 2, 16, READ},
        {"ld1 {v0.16b-v3.16b}, [x2], 64", 0x4CDF2040, 64, 2, 0, READ},
        {"st2 {v0.2s, v1.2s}, [x2]", 0x0C008840, 16, 2, 0, WRITE},
        {"st1 {v0.d}[1], [x2]", 0x4D008440, 8, 2, 0, WRITE},
        {"ld3 {v0.h-v2.h}[1], [x2]", 0x0D406840, 6, 2, 0, READ},
        {"ld1r {v0.4s}, [x2]", 0x4D40C840, 4, 2, 0, READ},
        {"ldar w1, [x2]", 0x88DFFC41, 4, 2, 0, READ},
        {"stlrb w1, [x2]", 0x089FFC41, 1, 2, 0, WRITE},
        {"ldapr x1, [x2]", 0xF8BFC041, 8, 2, 0, READ},
        {"ldapursh x1, [x2, -2]", 0x599FE041, 2, 2, -2, READ},
        {"stlur x1, [x2, 8]", 0xD9008041, 8, 2, 8, WRITE},
        {"ldaxp x1, x3, [x2]", 0xC87F8C41, 16, 2, 0, READ},
        {"ldaddal x1, x3, [x2]", 0xF8E10043, 8, 2, 0, UPDATE},
        {"stsetl w1, [x2]", 0xB861305F, 4, 2, 0, UPDATE},
        {"swpab w1, w3, [x2]", 0x38A18043, 1, 2, 0, UPDATE},
        {"casalb w4, w1, [x2]", 0x08E4FC41, 1, 2, 0, SWAP},
        {"cas x4, x1, [x2]", 0xC8A47C41, 8, 2, 0, SWAP},
        {"caspal x4, x5, x0, x1, [x2]", 0x4864FC40, 16, 2, 0, SWAP},
    };
    for (size_t i = 0; i < LENGTH_OF(rows); i++) {
        struct memory_operand got = decode_memory(rows[i].instruction);
        if (!is_load_or_store(rows[i].instruction) || got.size != rows[i].size || got.base != rows[i].base ||
            got.offset != rows[i].offset || got.has_index || got.writes != (rows[i].effect >= WRITE) ||
            got.is_atomic != (rows[i].effect >= UPDATE) || got.compares != (rows[i].effect == SWAP) ||
            got.expected != (rows[i].effect == SWAP ? 4 : XZR))
            fail_msg("%s: %u bytes at x%u + %d", rows[i].text, got.size, got.base, got.offset);
    }
}

static void an_index_is_extended_and_scaled(void **state) {
    (void)state;
    enum { SXTW = 6 };
    struct memory_operand got = decode_memory(0x3CA3D841); // str q1, [x2, w3, sxtw 4]
    assert_true(got.has_index && got.writes && got.size == 16);
    assert_true(got.base == 2 && got.index == 3 && got.extension == SXTW && got.shift == 4);
    assert_int_equal(decode_memory(0xF8636841).shift, 0); // ldr x1, [x2, x3]
}

static void hints_and_literals_are_no_accesses(void **state) {
    (void)state;
    static const uint32_t instructions[] = {
        0xF9800440, // prfm pldl1keep, [x2, 8]
        0xF8A36840, // prfm pldl1keep, [x2, x3]
        0xF89FF050, // prfum pstl1keep, [x2, -1]
        0x58000041, // ldr x1, 8
        0x91002041, // add x1, x2, 8
    };
    for (size_t i = 0; i < LENGTH_OF(instructions); i++)
        assert_int_equal(decode_memory(instructions[i]).size, 0);
}

static void exclusives_are_told_from_their_neighbours(void **state) {
    (void)state;
    assert_true(is_load_exclusive(0x085F7C41));  // ldxrb
    assert_true(is_load_exclusive(0x887F8C41));  // ldaxp
    assert_true(is_store_exclusive(0xC804FC41)); // stlxr
    assert_true(is_store_exclusive(0xC8240C41)); // stxp
    assert_false(is_exclusive(0x48247C40));      // casp
    assert_false(is_exclusive(0xC8DFFC41));      // ldar
}

static void branches_are_followed_and_can_be_aimed_elsewhere(void **state) {
    (void)state;
    static const struct {
        const char *text;
        uint32_t instruction;
        struct branch wanted;
    } rows[] = {
        {"b -8", 0x17FFFFFE, {BRANCH_DIRECT, .target = PC - 8}},
        {"bl 0x7fffffc", 0x95FFFFFF, {BRANCH_DIRECT, true, .target = PC + 0x7FFFFFC}},
        {"b.ne -0x100000", 0x54800001, {BRANCH_CONDITIONAL, .target = PC - 0x100000}},
        {"cbnz x3, 12", 0xB5000063, {BRANCH_CONDITIONAL, .target = PC + 12}},
        {"tbz x3, 40, -4", 0xB647FFE3, {BRANCH_CONDITIONAL, .target = PC - 4}},
        {"br x17", 0xD61F0220, {BRANCH_INDIRECT, .reg = 17}},
        {"blr x30", 0xD63F03C0, {BRANCH_INDIRECT, true, .reg = LR}},
        {"ret", 0xD65F03C0, {BRANCH_INDIRECT, .reg = LR}},
        {"retab", 0xD65F0FFF, {BRANCH_INDIRECT, false, true, LR}},
        {"blraa x3, x4", 0xD73F0864, {BRANCH_INDIRECT, true, true, 3}},
        {"braaz x5", 0xD61F08BF, {BRANCH_INDIRECT, false, true, 5}},
        {"svc 0", 0xD4000001, {BRANCH_NONE}},
        {"paciasp", 0xD503233F, {BRANCH_NONE}},
    };
    for (size_t i = 0; i < LENGTH_OF(rows); i++) {
        struct branch got = decode_branch(rows[i].instruction, PC), wanted = rows[i].wanted;
        if (got.kind != wanted.kind || got.is_call != wanted.is_call || got.is_signed != wanted.is_signed ||
            got.reg != wanted.reg || got.target != wanted.target)
            fail_msg("%s", rows[i].text);
        if (!got.target)
            continue;
        uint32_t aimed = with_distance(rows[i].instruction, -64);
        assert_int_equal(decode_branch(aimed, PC).target, PC - 64);
        assert_int_equal(with_distance(aimed, (ptrdiff_t)got.target - PC), rows[i].instruction);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_form_of_access_has_its_size_place_and_direction),
                                       cmocka_unit_test(an_index_is_extended_and_scaled),
                                       cmocka_unit_test(hints_and_literals_are_no_accesses),
                                       cmocka_unit_test(exclusives_are_told_from_their_neighbours),
                                       cmocka_unit_test(branches_are_followed_and_can_be_aimed_elsewhere)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
