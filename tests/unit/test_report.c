#include "report/escape.h"
#include "report/report.h"
#include "symbols/stack_json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_text(char *actual, const char *expected) {
    assert_string_equal(actual, expected);
    free(actual);
}

static void escaping_keeps_text_and_shows_controls(void **state) {
    (void)state;
    assert_text(escape_block("caf\xC3\xA9\t1\r\n2\r\033"), "caf\xC3\xA9\t1\n2\\x0d\\x1b");
    assert_text(escape_line("a\nb\t\xC2\x9B\xEF\xBF\xBF\xFF"), "a\\nb\\t\\x9b\\uffff\xEF\xBF\xBD");
}

static void cutting_never_splits_a_character(void **state) {
    (void)state;
    const char *five = "\xC3\xA9\xC3\xA9\xC3\xA9\xC3\xA9\xC3\xA9";
    assert_text(shorten(xstrdup(five), 5), five);
    assert_text(shorten(xstrdup(five), 4), "\xC3\xA9...");
    assert_string_equal(text_tail(five, 3), "\xC3\xA9");
    assert_string_equal(text_tail("first\nsecond\n", 10), "second\n");
}

static void a_stack_survives_json(void **state) {
    (void)state;
    json_t *stored = json_loads("[{\"function\": \"f\", \"file\": \"f.c\", \"line\": 3, \"module\": \"m.so\","
                                "  \"offset\": 4096, \"inlined\": true}, {\"signal\": true}, {}]",
                                0, NULL);
    struct stack stack;
    stack_from_json(stored, &stack);
    assert_int_equal(stack.count, 3);
    json_t *again = stack_to_json(&stack);
    assert_true(json_equal(stored, again));
    json_decref(again);
    json_decref(stored);
    stack_free(&stack);
}

static void a_stored_finding_is_written_back_whole(void **state) {
    (void)state;
    json_t *stored = json_loads(
        "{\"kind\": \"novel\", \"signature\": \"s\", \"faults\": [\"gc\", \"later\"], \"extra\": [1],"
        " \"memory\": {\"size\": 8, \"more\": true}, \"status\": \"new\"}",
        0, NULL);
    struct finding *finding = finding_from_json(stored);
    assert_int_equal(finding->kind.id, KIND_OTHER);
    assert_int_equal(finding->faults.levers, LEVER_BIT(LEVER_GC));
    assert_int_equal(finding->memory.size, 8);
    finding->status = STATUS_NONE;
    finding->first_run = 3;
    json_t *written = finding_to_json(finding);
    json_t *expected = json_deep_copy(stored);
    json_object_del(expected, "status");
    json_object_set_new(expected, "first_run", json_integer(3));
    assert_true(json_equal(written, expected));
    json_decref(expected);
    json_decref(written);
    json_decref(stored);
    finding_free(finding);
}

static void every_format_shows_a_status_set_in_memory(void **state) {
    (void)state;
    struct report report = {0};
    struct finding *finding = finding_create();
    finding->kind = (struct failure_kind){KIND_SEGV, xstrdup("segv")};
    finding->signature = xstrdup("segv in f");
    finding->status = STATUS_SUPPRESSED;
    finding->reason = xstrdup("fixed upstream");
    VEC_PUSH(&report.findings, finding);
    for (enum report_format format = REPORT_HTML; format <= REPORT_MARKDOWN; format++) {
        char *document = report_render(&report, format);
        assert_non_null(strstr(document, "segv in f"));
        assert_non_null(strstr(document, "suppressed: fixed upstream"));
        free(document);
    }
    report_free(&report);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escaping_keeps_text_and_shows_controls),
        cmocka_unit_test(cutting_never_splits_a_character),
        cmocka_unit_test(a_stack_survives_json),
        cmocka_unit_test(a_stored_finding_is_written_back_whole),
        cmocka_unit_test(every_format_shows_a_status_set_in_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
