// What the sanitizers and the compiler's instrumentation call.
#include "host.h"

#include "instrument/callbacks.h"
#include "runtime/sched/sched.h"

// The runtime reports fatal signals itself, on its own stacks.
#define SHARED_OPTIONS "halt_on_error=1:use_sigaltstack=0:allocator_may_return_null=1:"
#define DEFAULTS(sanitizer, options)                           \
    EXPORT const char *__##sanitizer##_default_options(void) { \
        return SHARED_OPTIONS options;                         \
    }
DEFAULTS(asan, "detect_stack_use_after_return=0:quarantine_size_mb=32")
DEFAULTS(tsan, "report_signal_unsafe=0:report_thread_leaks=0:detect_deadlocks=0:atexit_sleep_ms=0")
DEFAULTS(ubsan, "print_stacktrace=1")

// Python is never finalized here, and keeps pointers in places where LeakSanitizer does not look.
EXPORT int __lsan_is_turned_off(void) {
    return python_is_started();
}

// The sanitizer is about to wait for its symbolizer and to call libFuzzer. No other thread may take the turn.
static void before_report(void) {
    if (this_thread)
        this_thread->inside++;
    scheduler.watcher = NULL;
    operations_print();
}

EXPORT void __asan_on_error(void) {
    before_report();
}

EXPORT void __ubsan_on_report(void) {
    before_report();
}

EXPORT void __tsan_on_report(void *report) {
    (void)report;
    before_report();
}

// The sanitizers define these as doing nothing, ahead of the weak ones that `jostle flags` links.
void jostle_on_access(const void *address, const void *caller);
#define CALLBACK(name)                                          \
    EXPORT void name(const void *address) {                     \
        jostle_on_access(address, __builtin_return_address(0)); \
    }
EACH_ACCESS_CALLBACK(CALLBACK)
