#include "triage/advice.h"

#include "util/scan.h"
#include "util/text.h"

#include <stdarg.h>
#include <string.h>

#define HEAP_DAMAGE "heap-use-after-free double-free invalid-free heap-corruption pool-* "
#define BAD_ACCESS HEAP_DAMAGE "segv bus-error crash "

// The first reason for a lever stays.
__attribute__((format(printf, 3, 4))) static void advise(struct advice *advice, const char *lever,
                                                         const char *format, ...) {
    for (size_t i = 0; i < advice->count; i++)
        if (text_equals(advice->levers[i].lever, lever))
            return;
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    advice->levers[advice->count++] = (struct lever_advice){lever, xstrdup(reason)};
}

// The first function of the failing thread, or of the one that freed the memory, that is in the list.
static const char *function_among(const struct crash_report *report, const char *names) {
    const struct stack *stacks[] = {&report->native, &report->freed, &report->other, &report->python};
    for (size_t i = 0; i < COUNT_OF(stacks) - report->python_bystander; i++)
        VEC_EACH (frame, stacks[i])
            if (name_in(frame->function, names))
                return frame->function;
    VEC_EACH (name, &report->mentioned)
        if (name_in(*name, names))
            return *name;
    return NULL;
}

static void advise_by_kind(const struct crash_report *report, struct advice *advice) {
    static const struct {
        const char *kinds, *lever, *reason;
    } rows[] = {
        {"data-race", "schedule", "two threads touch the same memory with nothing to order them"},
        {"deadlock livelock timeout mutex-misuse", "schedule",
         "who waits for whom depends on the order of threads"},
        {"stack-overflow", "stack", "a small stack overflows at a depth that a short test reaches"},
        {"signal-*", "signal", "the fault is in a signal handler"},
        {"gc-*", "gc", "the collector's own records are broken"},
        {"memory-leak reference-leak", "alloc", "leaks hide on the paths that handle a failed allocation"},
        {"bad-error-return", "alloc",
         "an error path forgot its exception, and failed allocations reach such paths"},
        {"out-of-memory", "alloc", "memory ran out"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (name_in(report->kind, rows[i].kinds))
            advise(advice, rows[i].lever, "%s", rows[i].reason);
}

static void advise_by_message(const struct crash_report *report, struct advice *advice) {
    static const struct {
        const char *words, *lever, *reason;
    } rows[] = {
        {"already tracked", "schedule",
         "a second thread can overwrite or reuse an object's collector header"},
        {"already tracked", "gc", "a collection can meet an object that is half built or half freed"},
        {"finalizing", "shutdown", "the interpreter was shutting down"},
        {"interpreter shutdown", "shutdown", "the interpreter was shutting down"},
        {"GIL", "schedule", "the message is about the GIL"},
        {"thread state", "schedule", "the message is about a thread's state"},
        {"tstate", "schedule", "the message is about a thread's state"},
        {"refcount", "gc", "a collection trips over a wrong reference count"},
        {"ref count", "gc", "a collection trips over a wrong reference count"},
        {"stack overflow", "stack", "the message is about the stack's depth"},
        {"bad_alloc", "alloc", "an allocation failed"},
        {"MemoryError", "alloc", "an allocation failed"},
        {"pure virtual", "schedule", "one thread can call an object that another is destroying"},
        {"without an active exception", "shutdown",
         "Python ends daemon threads at exit by unwinding them, which C++ can refuse"},
    };
    for (size_t i = 0; i < COUNT_OF(rows) && report->message; i++)
        if (strstr(report->message, rows[i].words))
            advise(advice, rows[i].lever, "%s", rows[i].reason);
    if (report->finalizing)
        advise(advice, "shutdown", "the interpreter was shutting down");
    if (report->collecting)
        advise(advice, "gc", "the collector was running");
}

static bool is_destructor(const struct frame *frame) {
    return frame_matters(frame) && name_in(frame->function, "*~* *_dealloc *::drop");
}

static void advise_by_shape(const struct crash_report *report, struct advice *advice) {
    const struct stack *stack = &report->native;
    size_t first = stack_first_that_matters(stack);
    for (size_t i = first + 1; i < stack->count; i++)
        if (frame_is_signal(&stack->items[i]))
            advise(advice, "signal",
                   "it failed inside a signal handler, which can interrupt any instruction");
    if (!name_in(report->kind, "segv bus-error crash"))
        return;
    // A trace is often cut off before a chain of destructors has come round three times.
    for (size_t i = first; i < stack->count; i++)
        for (size_t j = i + 2; j < stack->count && is_destructor(&stack->items[i]); j++)
            if (text_equals(stack->items[i].function, stack->items[j].function) &&
                !text_equals(stack->items[j].function, stack->items[j - 1].function))
                advise(advice, "stack", "%s calls itself, so a long chain of objects can exhaust the stack",
                       stack->items[i].function);
    size_t releases = 0, destructors = 0;
    for (size_t i = 0; i < stack->count; i++) {
        releases += name_in(stack->items[i].function, "*_M_release *__release_shared *drop_slow");
        destructors += is_destructor(&stack->items[i]);
    }
    if (releases >= 2 && destructors)
        advise(advice, "stack",
               "one destructor releases the next, so a long chain of objects can exhaust the stack");
}

static void advise_by_frames(const struct crash_report *report, struct advice *advice) {
    static const struct {
        const char *kinds, *functions, *lever, *reason;
    } rows[] = {
        {NULL,
         "Py_Finalize* finalize_modules finalize_interp_* _PyThreadState_HangThread PyThread_exit_thread "
         "*__run_exit_handlers __cxa_finalize atexit_call* _shutdown",
         "shutdown", "runs at exit"},
        {NULL, "*sigprof* *prof_handler *signal_handler* *sighandler* handle_signals *PyErr_CheckSignals*",
         "signal", "handles a signal"},
        {NULL, "unw_step unw_backtrace _UL*", "signal",
         "unwinds a stack, as a profiler does from a signal handler"},
        {NULL,
         "__del__ slot_tp_finalize slot_tp_del PyObject_CallFinalizer* finalize_garbage handle_weakrefs "
         "handle_callback PyObject_ClearWeakRefs",
         "finalizer", "runs finalizers or weak reference callbacks"},
        {NULL,
         "gc_collect* _PyGC_Collect* PyGC_Collect collect collect_with_callback collect_generations "
         "_Py_RunGC "
         "visit_decref visit_reachable subtract_refs move_unreachable delete_garbage *_traverse",
         "gc", "is part of a collection"},
        {NULL, "*PyErr_NoMemory *__throw_bad_alloc *handle_alloc_error", "alloc",
         "handles a failed allocation"},
        {BAD_ACCESS, "__repr__ *_repr PyObject_Repr", "finalizer",
         "prints an object, which may be one that was already finalized"},
        {BAD_ACCESS, "*_dealloc *_tp_clear", "gc",
         "frees an object, and a collection changes when that happens"},
        {NULL,
         "start_thread t_bootstrap thread_run pythread_wrapper _bootstrap_inner _pthread_start "
         "execute_native_thread_routine *._omp_fn* asan_thread_start",
         "schedule", "shows that a second thread is involved"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        bool applies = !rows[i].kinds || name_in(report->kind, rows[i].kinds);
        const char *function = applies ? function_among(report, rows[i].functions) : NULL;
        // A crash handler is no sign that a signal led to the crash.
        if (function && text_equals(rows[i].lever, "signal") && report->native.count) {
            for (size_t j = 0; j < stack_first_that_matters(&report->native); j++)
                applies &= report->native.items[j].function != function;
        }
        if (function && applies)
            advise(advice, rows[i].lever, "%s %s", function, rows[i].reason);
    }
    if (report->threads > 1)
        advise(advice, "schedule", "the report shows more than one thread");
}

static void advise_by_topics(const struct crash_report *report, struct advice *advice) {
    static const struct {
        const char *topic, *lever;
    } rows[] = {{TOPIC_FINALIZERS, "finalizer"}, {TOPIC_COLLECTOR, "gc"},   {TOPIC_THREADS, "schedule"},
                {TOPIC_MEMORY, "alloc"},         {TOPIC_SIGNALS, "signal"}, {TOPIC_DEPTH, "stack"},
                {TOPIC_EXIT, "shutdown"},        {TOPIC_CHANCE, "schedule"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        VEC_EACH (topic, &report->topics)
            if (text_equals(*topic, rows[i].topic))
                advise(advice, rows[i].lever, "the text speaks of %s", *topic);
}

// What is left when nothing in the report points one way.
static void advise_by_default(const struct crash_report *report, struct advice *advice) {
    enum { FIRST_PAGE = 4096 };
    bool unguided = advice->count == 0;
    if (text_equals(report->kind, "segv") && report->has_address && report->address < FIRST_PAGE)
        advise(advice, "alloc", "the address is near 0, as after an allocation whose failure went unchecked");
    if (!unguided)
        return;
    if (name_in(report->kind, BAD_ACCESS)) {
        advise(advice, "schedule", "another thread may free or change an object that is still in use");
        advise(advice, "gc", "a collection may free an object that is still in use");
        advise(advice, "finalizer", "a finalizer may free native memory that its object still points to");
    } else {
        advise(advice, "schedule",
               "nothing points to one lever, and the order of threads varies most between runs");
    }
}

struct advice advice_for(const struct crash_report *report) {
    struct advice advice = {0};
    advise_by_kind(report, &advice);
    advise_by_message(report, &advice);
    advise_by_shape(report, &advice);
    advise_by_frames(report, &advice);
    advise_by_topics(report, &advice);
    advise_by_default(report, &advice);
    return advice;
}

void advice_free(struct advice *advice) {
    for (size_t i = 0; i < advice->count; i++)
        free(advice->levers[i].reason);
    advice->count = 0;
}
