#include "symbols/stack.h"
#include "util/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

// `names` are separated by spaces, innermost first.
static void assert_signature(const char *kind, const char *names, const char *expected) {
    struct stack stack = {0};
    char *copy = xstrdup(names), *rest = copy;
    for (char *name; (name = strsep(&rest, " "));)
        VEC_PUSH(&stack, (struct frame){.function = xstrdup(name)});
    char *signature = signature_of(kind, &stack);
    assert_string_equal(signature, expected);
    free(signature);
    free(copy);
    stack_free(&stack);
}

static void every_spelling_of_a_symbol_gives_one_name(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"scan.isra.0.cold", "scan"},
        {"scan.lto_priv.12", "scan"},
        {"scan.llvm.1234", "scan"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"solve._omp_fn.0", "solve._omp_fn"},
        {"_ZN5store4Slot5readyEi.constprop.0", "store::Slot::ready"},
        {"_ZN5store4SlotD2Ev", "store::Slot::~Slot"},
        {"store::Slot::ready(int) const [clone .part.0]", "store::Slot::ready"},
        {"unsigned long *store::sum<int, std::pair<int, int> >(int)", "store::sum"},
        {"(anonymous namespace)::Pool::name[abi:cxx11]()", "Pool::name"},
        {"Key::operator<(Key const&) const", "Key::operator<"},
        {"operator delete(void*, unsigned long)", "operator delete"},
        {"run(int)::{lambda(int)#2}::operator()(int) const", "run::{lambda}::operator()"},
        {"_ZN5cache5Store5evict17h0123456789abcdefE", "cache::Store::evict"},
        {"_RNvCs1234_5cache5evict", "cache::evict"},
        {"<cache::Store<T> as core::ops::drop::Drop>::drop::h0123456789abcdef", "cache::Store::drop"},
        {"_$LT$cache..Store$u20$as$u20$core..Drop$GT$::drop::h0123456789abcdef", "cache::Store::drop"},
        {"_Znot_mangled", "_Znot_mangled"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *name = function_name_of(rows[i][0]);
        assert_string_equal(name, rows[i][1]);
        free(name);
    }
}

static void a_signature_stays_within_one_call_from_python(void **state) {
    (void)state;
    assert_signature("segv", "free Py_DECREF evict PyObject_Call lookup _PyEval_EvalFrameDefault outer",
                     "segv in evict < lookup");
    assert_signature("segv", "PyObject_Vectorcall notify", "segv in notify");
    assert_signature("segv", "_PyEval_EvalFrameDefault outer", "segv in _PyEval_EvalFrameDefault");
    assert_signature("abort", "raise abort", "abort");
}

static void a_crash_handler_is_skipped_and_a_handler_that_crashes_is_not(void **state) {
    (void)state;
    assert_signature("segv", "raise abort give_up on_signal __restore_rt evict main", "segv in evict < main");
    assert_signature("segv", "print_trace segv_handler __restore_rt evict", "segv in evict");
    assert_signature("segv", "read_word on_signal __restore_rt evict", "segv in read_word < on_signal");
    assert_signature("abort", "raise abort malloc_printerr free on_signal __restore_rt evict",
                     "abort in on_signal");
}

static void an_overflow_has_one_signature_whichever_frame_is_on_top(void **state) {
    (void)state;
    assert_signature("stack-overflow", "c a b c a b c a b c", "stack-overflow in a < b < c");
    assert_signature("stack-overflow", "free leaf b c a b c a b c a b", "stack-overflow in a < b < c");
}

static void a_frame_without_a_name_counts_by_its_module(void **state) {
    (void)state;
    struct frame frames[] = {{.module = "/lib/libc.so.6"},
                             {.module = "/lib/libcache.so.1.2", .offset = 16},
                             {.module = "/lib/libcache.so.1.2", .offset = 32},
                             {.module = "/site/_cache.cpython-312-x86_64-linux-gnu.so"}};
    char *signature = signature_of("segv", &(struct stack){frames, COUNT_OF(frames), 0});
    assert_string_equal(signature, "segv in libcache.so < _cache.so");
    free(signature);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_symbol_gives_one_name),
        cmocka_unit_test(a_signature_stays_within_one_call_from_python),
        cmocka_unit_test(a_crash_handler_is_skipped_and_a_handler_that_crashes_is_not),
        cmocka_unit_test(an_overflow_has_one_signature_whichever_frame_is_on_top),
        cmocka_unit_test(a_frame_without_a_name_counts_by_its_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
