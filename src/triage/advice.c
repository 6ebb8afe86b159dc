#include "triage/advice.h"

#include "util/scan.h"
#include "util/text.h"

#include <string.h>

#define BAD_ACCESSES KINDS(OWNERSHIP_KINDS, FAULT_KINDS)

// Takes over the reason. The first reason for a lever stays.
static void advise_with(struct advice *advice, enum lever lever, char *reason) {
    for (size_t i = 0; i < advice->count; i++) {
        if (advice->levers[i].lever == lever) {
            free(reason);
            return;
        }
    }
    advice->levers[advice->count++] = (struct lever_advice){lever, reason};
}

static void advise(struct advice *advice, enum lever lever, const char *reason) {
    advise_with(advice, lever, xstrdup(reason));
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
    const struct {
        const enum kind *kinds;
        enum lever lever;
        const char *reason;
    } rows[] = {
        {KINDS(KIND_DATA_RACE), LEVER_SCHEDULE,
         "two threads touch the same memory with nothing to order them"},
        {KINDS(KIND_DEADLOCK, KIND_LIVELOCK, KIND_TIMEOUT, KIND_MUTEX_MISUSE), LEVER_SCHEDULE,
         "who waits for whom depends on the order of threads"},
        {KINDS(KIND_KILLED), LEVER_SCHEDULE,
         "if the job was killed because it hung, the order of threads may be why"},
        {KINDS(KIND_STACK_OVERFLOW), LEVER_STACK,
         "a small stack overflows at a depth that a short test reaches"},
        {KINDS(KIND_SIGNAL_UNSAFE_CALL, KIND_SIGNAL_SPOILS_ERRNO), LEVER_SIGNAL,
         "the fault is in a signal handler"},
        {KINDS(GC_KINDS), LEVER_GC, "the collector's own records are broken"},
        {KINDS(KIND_MEMORY_LEAK, KIND_REFERENCE_LEAK), LEVER_ALLOC,
         "leaks hide on the paths that handle a failed allocation"},
        {KINDS(KIND_BAD_ERROR_RETURN), LEVER_ALLOC,
         "an error path forgot its exception, and failed allocations reach such paths"},
        {KINDS(KIND_OUT_OF_MEMORY), LEVER_ALLOC, "memory ran out"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (kind_in(report->kind_id, rows[i].kinds))
            advise(advice, rows[i].lever, rows[i].reason);
}

static void advise_by_message(const struct crash_report *report, struct advice *advice) {
    static const struct {
        const char *words;
        enum lever lever;
        const char *reason;
    } rows[] = {
        {"already tracked", LEVER_SCHEDULE,
         "a second thread can overwrite or reuse an object's collector header"},
        {"already tracked", LEVER_GC, "a collection can meet an object that is half built or half freed"},
        {"finalizing", LEVER_SHUTDOWN, "the interpreter was shutting down"},
        {"interpreter shutdown", LEVER_SHUTDOWN, "the interpreter was shutting down"},
        {"GIL", LEVER_SCHEDULE, "the message is about the GIL"},
        {"thread state", LEVER_SCHEDULE, "the message is about a thread's state"},
        {"tstate", LEVER_SCHEDULE, "the message is about a thread's state"},
        {"refcount", LEVER_GC, "a collection trips over a wrong reference count"},
        {"ref count", LEVER_GC, "a collection trips over a wrong reference count"},
        {"stack overflow", LEVER_STACK, "the message is about the stack's depth"},
        {"bad_alloc", LEVER_ALLOC, "an allocation failed"},
        {"MemoryError", LEVER_ALLOC, "an allocation failed"},
        {"Already borrowed", LEVER_SCHEDULE, "two threads use one PyO3 object"},
        {"Already mutably borrowed", LEVER_SCHEDULE, "two threads use one PyO3 object"},
        {"pure virtual", LEVER_SCHEDULE, "one thread can call an object that another is destroying"},
        {"without an active exception", LEVER_SHUTDOWN,
         "Python ends daemon threads at exit by unwinding them, which C++ can refuse"},
    };
    for (size_t i = 0; i < COUNT_OF(rows) && report->message; i++)
        if (strstr(report->message, rows[i].words))
            advise(advice, rows[i].lever, rows[i].reason);
    if (report->finalizing)
        advise(advice, LEVER_SHUTDOWN, "the interpreter was shutting down");
    if (report->collecting)
        advise(advice, LEVER_GC, "the collector was running");
}

static bool is_destructor(const struct frame *frame) {
    return frame_matters(frame) && name_in(frame->function, "*~* *_dealloc *::drop");
}

static void advise_by_shape(const struct crash_report *report, struct advice *advice) {
    const struct stack *stack = &report->native;
    size_t first = stack_first_that_matters(stack);
    for (size_t i = first + 1; i < stack->count; i++)
        if (frame_is_signal(&stack->items[i]))
            advise(advice, LEVER_SIGNAL,
                   "it failed inside a signal handler, which can interrupt any instruction");
    if (!kind_in(report->kind_id, KINDS(FAULT_KINDS)))
        return;
    // A trace is often cut off before a chain of destructors has come round three times.
    for (size_t i = first; i < stack->count; i++)
        for (size_t j = i + 2; j < stack->count && is_destructor(&stack->items[i]); j++)
            if (text_equals(stack->items[i].function, stack->items[j].function) &&
                !text_equals(stack->items[j].function, stack->items[j - 1].function))
                advise_with(advice, LEVER_STACK,
                            text_format("%s calls itself, so a long chain of objects can exhaust the stack",
                                        stack->items[i].function));
    size_t releases = 0, destructors = 0;
    for (size_t i = 0; i < stack->count; i++) {
        releases += name_in(stack->items[i].function, "*_M_release *__release_shared *drop_slow");
        destructors += is_destructor(&stack->items[i]);
    }
    if (releases >= 2 && destructors)
        advise(advice, LEVER_STACK,
               "one destructor releases the next, so a long chain of objects can exhaust the stack");
}

static void advise_by_frames(const struct crash_report *report, struct advice *advice) {
    const struct {
        const enum kind *kinds; // NULL for all
        const char *functions;
        enum lever lever;
        const char *reason;
    } rows[] = {
        {NULL,
         "Py_Finalize* finalize_modules finalize_interp_* _PyThreadState_HangThread PyThread_exit_thread "
         "*__run_exit_handlers __cxa_finalize atexit_call* _shutdown",
         LEVER_SHUTDOWN, "runs at exit"},
        {NULL, "*sigprof* *prof_handler *signal_handler* *sighandler* handle_signals *PyErr_CheckSignals*",
         LEVER_SIGNAL, "handles a signal"},
        {NULL, "unw_step unw_backtrace _UL*", LEVER_SIGNAL,
         "unwinds a stack, as a profiler does from a signal handler"},
        {NULL,
         "__del__ slot_tp_finalize slot_tp_del PyObject_CallFinalizer* finalize_garbage handle_weakrefs "
         "handle_callback PyObject_ClearWeakRefs",
         LEVER_FINALIZER, "runs finalizers or weak reference callbacks"},
        {NULL,
         "gc_collect* _PyGC_Collect* PyGC_Collect collect collect_with_callback collect_generations "
         "_Py_RunGC "
         "visit_decref visit_reachable subtract_refs move_unreachable delete_garbage *_traverse",
         LEVER_GC, "is part of a collection"},
        {NULL, "*PyErr_NoMemory *__throw_bad_alloc *handle_alloc_error", LEVER_ALLOC,
         "handles a failed allocation"},
        {BAD_ACCESSES, "__repr__ *_repr PyObject_Repr", LEVER_FINALIZER,
         "prints an object, which may be one that was already finalized"},
        {BAD_ACCESSES, "*_dealloc *_tp_clear", LEVER_GC,
         "frees an object, and a collection changes when that happens"},
        {NULL,
         "start_thread t_bootstrap thread_run pythread_wrapper _bootstrap_inner _pthread_start "
         "execute_native_thread_routine *._omp_fn* asan_thread_start",
         LEVER_SCHEDULE, "shows that a second thread is involved"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        bool applies = !rows[i].kinds || kind_in(report->kind_id, rows[i].kinds);
        const char *function = applies ? function_among(report, rows[i].functions) : NULL;
        // A crash handler is no sign that a signal led to the crash.
        if (function && rows[i].lever == LEVER_SIGNAL && report->native.count) {
            for (size_t j = 0; j < stack_first_that_matters(&report->native); j++)
                applies &= report->native.items[j].function != function;
        }
        if (function && applies)
            advise_with(advice, rows[i].lever, text_format("%s %s", function, rows[i].reason));
    }
    if (report->threads > 1)
        advise(advice, LEVER_SCHEDULE, "the report shows more than one thread");
}

static void advise_by_topics(const struct crash_report *report, struct advice *advice) {
    static const struct {
        enum lever lever;
        const char *words;
    } rows[TOPIC_COUNT] = {
        [TOPIC_FINALIZERS] = {LEVER_FINALIZER, "finalizers"},
        [TOPIC_COLLECTOR] = {LEVER_GC, "the garbage collector"},
        [TOPIC_THREADS] = {LEVER_SCHEDULE, "threads"},
        [TOPIC_MEMORY] = {LEVER_ALLOC, "running out of memory"},
        [TOPIC_SIGNALS] = {LEVER_SIGNAL, "signals or profiling"},
        [TOPIC_DEPTH] = {LEVER_STACK, "recursion"},
        [TOPIC_EXIT] = {LEVER_SHUTDOWN, "shutdown"},
        [TOPIC_CHANCE] = {LEVER_SCHEDULE, "a failure that comes and goes"},
    };
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        if (report->topics[topic])
            advise_with(advice, rows[topic].lever, text_format("the text speaks of %s", rows[topic].words));
}

// What is left when nothing in the report points one way.
static void advise_by_default(const struct crash_report *report, struct advice *advice) {
    enum { FIRST_PAGE = 4096 };
    bool unguided = advice->count == 0;
    if (report->kind_id == KIND_SEGV && report->has_address && report->address < FIRST_PAGE)
        advise(advice, LEVER_ALLOC,
               "the address is near 0, as after an allocation whose failure went unchecked");
    if (!unguided)
        return;
    if (kind_in(report->kind_id, BAD_ACCESSES)) {
        advise(advice, LEVER_SCHEDULE, "another thread may free or change an object that is still in use");
        advise(advice, LEVER_GC, "a collection may free an object that is still in use");
        advise(advice, LEVER_FINALIZER, "a finalizer may free native memory that its object still points to");
    } else {
        advise(advice, LEVER_SCHEDULE,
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
