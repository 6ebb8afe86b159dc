#include "triage/triage.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

// `names` are separated by spaces, innermost first. A name after + is inlined into the next.
static struct stack stack_of(const char *names, const char *file) {
    struct stack stack = {0};
    char *copy = xstrdup(names), *rest = copy;
    for (char *name; (name = strsep(&rest, " ")) && *name;)
        VEC_PUSH(&stack, (struct frame){.function = xstrdup(name + (*name == '+')),
                                        .file = xstrdup(file),
                                        .inlined = *name == '+'});
    free(copy);
    return stack;
}

struct finding {
    const char *kind, *native, *python, *message;
};

static bool matches(const char *pasted, struct finding finding) {
    struct crash_reports reports = {0};
    struct error error;
    FILE *in = fmemopen((void *)pasted, strlen(pasted), "r");
    assert_true(triage_stream(in, "pasted", &(struct triage_options){0}, &reports, &error));
    fclose(in);
    assert_int_equal(reports.count, 1);
    struct crash_report found = {.kind_id = kind_named(finding.kind),
                                 .kind = xstrdup(finding.kind),
                                 .message = xstrdup(finding.message),
                                 .native = stack_of(finding.native, "cache.c"),
                                 .python = stack_of(finding.python, "/here/app.py")};
    bool same = crash_reports_match(&reports.items[0], &found);
    assert_int_equal(crash_reports_match(&found, &reports.items[0]), same);
    crash_report_free(&found);
    crash_reports_free(&reports);
    return same;
}

static void a_python_dump_matches_by_its_innermost_frame(void **state) {
    (void)state;
    const char *dump = "Fatal Python error: Segmentation fault\n"
                       "Current thread 0x7f (most recent call first):\n"
                       "  File \"/there/app.py\", line 4 in lookup\n";
    assert_true(
        matches(dump, (struct finding){"heap-use-after-free", "cache_get", "Cache.lookup main", NULL}));
    assert_false(matches(dump, (struct finding){"heap-use-after-free", "cache_get", "store main", NULL}));
    assert_false(matches(dump, (struct finding){"deadlock", "cache_get", "lookup", NULL}));
}

static void a_fatal_error_matches_by_its_message(void **state) {
    (void)state;
    const char *fatal = "Fatal Python error: drop_gil: GIL is not locked\n";
    assert_true(
        matches(fatal, (struct finding){"fatal-error", "drop_gil save", "f", "drop_gil: GIL is not locked"}));
    assert_false(matches(
        fatal, (struct finding){"fatal-error", "drop_gil save", "f", "drop_gil: wrong thread state"}));
    assert_true(
        matches("Fatal Python error: GC object already tracked\n",
                (struct finding){"gc-tracked-twice", "box_new", "f", "the object is already tracked"}));
}

static void a_backtrace_matches_with_frames_inlined_away(void **state) {
    (void)state;
    const char *trace = "Program received signal SIGSEGV, Segmentation fault.\n"
                        "#0  0x01 in cache_get () from lib.so\n"
                        "#1  0x02 in lookup () from lib.so\n";
    assert_true(
        matches(trace, (struct finding){"heap-use-after-free", "+hash +probe cache_get lookup", "", NULL}));
    assert_false(matches(trace, (struct finding){"segv", "cache_put lookup", "", NULL}));
    assert_false(matches(trace, (struct finding){"segv", "cache_get refresh timer", "", NULL}));
    assert_true(
        matches(trace, (struct finding){"stack-overflow", "lookup step lookup step lookup step", "", NULL}));
}

static void prose_matches_by_the_functions_that_it_names(void **state) {
    (void)state;
    const char *prose = "I get a segfault in Cache::evict.\n";
    assert_true(matches(prose, (struct finding){"double-free", "release store::Cache::evict", "", NULL}));
    assert_false(matches(prose, (struct finding){"segv", "store::Cache::insert", "", NULL}));
}

static void a_bare_signal_matches_nothing(void **state) {
    (void)state;
    assert_false(
        matches("Segmentation fault (core dumped)\n", (struct finding){"segv", "cache_get", "f", NULL}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_python_dump_matches_by_its_innermost_frame),
        cmocka_unit_test(a_fatal_error_matches_by_its_message),
        cmocka_unit_test(a_backtrace_matches_with_frames_inlined_away),
        cmocka_unit_test(prose_matches_by_the_functions_that_it_names),
        cmocka_unit_test(a_bare_signal_matches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
