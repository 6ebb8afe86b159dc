#include "finding/cause.h"

#include "finding/run_stacks.h"
#include "finding/statement.h"
#include "finding/story_frame.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

static bool words_have(const struct words *words, const char *word) {
    VEC_EACH (each, words)
        if (text_equals(*each, word))
            return true;
    return false;
}

// Takes the word, which may be NULL. Returns whether it was new.
static bool add_once(struct words *words, char *word) {
    bool is_new = word && !words_have(words, word);
    if (is_new)
        VEC_PUSH(words, word);
    else
        free(word);
    return is_new;
}

static size_t count_shared(const struct words *first, const struct words *second) {
    size_t shared = 0;
    VEC_EACH (word, first)
        shared += words_have(second, *word);
    return shared;
}

static bool is_installed(const struct frame *frame) {
    return !frame->file || frame->file[0] == '<' || strstr(frame->file, "/lib/python") ||
           strstr(frame->file, "-packages/");
}

// A failed check belongs to the line that asked for it, and not to unittest's or NumPy's helper.
static const struct frame *raising_frame(const struct stack *python, const char *message) {
    VEC_EACH (frame, python)
        if (!text_starts_with(message, "AssertionError") || !is_installed(frame))
            return frame;
    return python->count ? python->items : NULL;
}

// NULL where the line means nothing: a hang or an overflow has many, and so has a crash inside CPython.
static const struct frame *failing_frame(enum kind kind, const char *message, const struct stack *native,
                                         const struct stack *python) {
    const struct frame *frame = story_frame(native);
    if (kind == KIND_DEADLOCK && story_is_nameless_python_wait(native)) // All of those have one signature.
        return python->count ? python->items : NULL;
    if (kind_has(kind, KIND_IS_HANG | KIND_IS_LIMIT | KIND_IS_LEAK) || kind == KIND_STACK_OVERFLOW)
        return NULL;
    if (kind == KIND_EXCEPTION || kind == KIND_EXIT)
        return raising_frame(python, message);
    return frame && frame->function && !frame_is_cpython(frame) ? frame : NULL;
}

char *cause_statement(const struct driver *driver, const struct crash_report *report) {
    return statement_of(driver,
                        failing_frame(report->kind_id, report->message, &report->native, &report->python));
}

// "get (slot)" or "add (shop.py)": the same in every build.
static char *name_of(const struct frame *frame) {
    char *where = !frame->module            ? xstrdup(frame->file ? path_name(frame->file) : NULL)
                  : frame_is_cpython(frame) ? xstrdup("CPython")
                  : frame->file             ? xstrdup(path_name(frame->file))
                                            : module_short_name(frame->module);
    char *name = text_format("%s (%s)", frame->function ? frame->function : "?", where ? where : "?");
    free(where);
    return name;
}

static char *line_of(const struct driver *driver, const struct frame *frame) {
    char *name = name_of(frame), *statement = statement_of(driver, frame);
    if (statement)
        text_append(&name, ": %s", statement);
    free(statement);
    return name;
}

static bool is_generated(const struct finding *finding, const struct frame *python) {
    return finding->script && text_equals(python->file, "script.py");
}

// What a thread was doing: the extension's function; or CPython's own operation, if it is known to have
// touched shared memory; or else the Python line. Only the first two say that two exceptions have one cause.
static void add_racer(struct finding *finding, const struct driver *driver, const struct thread_stacks *at,
                      bool touches_memory) {
    const struct frame *own = story_extension_frame(&at->native),
                       *operation = story_called_frame(&at->native);
    const struct frame *python = at->python.count ? at->python.items : NULL;
    struct cause *cause = &finding->cause;
    if (own && own->function && (touches_memory || !kind_has(finding->kind.id, KIND_IS_ORDINARY))) {
        add_once(&cause->racers, name_of(own));
        add_once(&cause->functions, name_of(own));
    } else if (operation && touches_memory) {
        add_once(&cause->racers, name_of(operation));
    } else if (python && !kind_has(finding->kind.id, KIND_IS_ORDINARY) && !is_generated(finding, python) &&
               !text_ends_with(python->file, "/threading.py")) {
        add_once(&cause->racers, line_of(driver, python));
    }
}

// Closing an object under another thread breaks whatever that thread is doing with it. NULL for other calls.
static char *teardown_of(const struct driver *driver, const struct thread_stacks *at) {
    const struct frame *called = at && at->python.count ? story_called_frame(&at->native) : NULL;
    if (!called || !story_extension_frame(&at->native) ||
        !lower_name_in(called->function, "*close* *destroy* *dispose* *shutdown* *terminate*"))
        return NULL;
    char *name = name_of(called), *line = line_of(driver, at->python.items),
         *teardown = text_format("%s, under %s", name, line);
    free(name);
    free(line);
    return teardown;
}

// Where the race's other half is not known, a pause of another thread may show what that thread was doing.
static char *teardown_in(const struct finding *finding, const struct race *race,
                         const struct driver *driver) {
    char *teardown = teardown_of(driver, race->other);
    VEC_EACH (choice, &finding->choices)
        if (!teardown && !race->other && choice->lever == LEVER_SCHEDULE &&
            choice->at.thread != race->pause->at.thread)
            teardown = teardown_of(driver, &choice->at);
    return teardown;
}

static char *race_identity(struct finding *finding, const struct race *race, const struct driver *driver) {
    struct words *racers = &finding->cause.racers;
    add_racer(finding, driver, &race->pause->at, race->pause->at_instruction);
    // What CPython does to an extension's object varies, and is only the consequence.
    if (race->other && (!finding->cause.functions.count || story_extension_frame(&race->other->native)))
        add_racer(finding, driver, race->other, race->pause->at_instruction);
    if (!kind_has(finding->kind.id, KIND_IS_ORDINARY | KIND_IS_HANG))
        finding->cause.teardown = teardown_in(finding, race, driver);
    VEC_EACH (rival, race->rivals)
        add_once(&finding->cause.rivals, name_of(rival));
    if (racers->count < 2)
        return racers->count ? text_format("race in %s", racers->items[0]) : NULL;
    bool is_sorted = strcmp(racers->items[0], racers->items[1]) < 0;
    return text_format("race between %s and %s", racers->items[!is_sorted], racers->items[is_sorted]);
}

// The innermost function that both asked for the memory and went on to fail. It should have checked.
static const struct frame *unchecking_frame(const struct stack *allocating, const struct stack *failing) {
    const struct frame *shared = NULL;
    for (size_t up = 1; up <= allocating->count && up <= failing->count; up++) {
        const struct frame *frame = &allocating->items[allocating->count - up],
                           *other = &failing->items[failing->count - up];
        if (!text_equals(frame->module, other->module) ||
            (frame->function && !text_equals(frame->function, other->function)))
            break;
        if (frame_runs_python(frame))
            shared = NULL;
        else if (frame->function && frame_matters(frame) && !frame_is_call_machinery(frame))
            shared = frame;
        if (frame->line != other->line)
            break;
    }
    return shared ? shared : story_extension_frame(allocating);
}

static char *allocation_identity(struct finding *finding, const struct driver *driver,
                                 const struct thread_stacks *failed) {
    const struct made_choice *last = NULL;
    VEC_EACH (choice, &finding->choices)
        last = choice->lever == LEVER_ALLOC ? choice : last;
    const struct frame *frame = last && failed ? unchecking_frame(&last->at.native, &failed->native) : NULL;
    if (!frame || !frame->function)
        return NULL;
    char *line = line_of(driver, frame), *identity = text_format("failed allocation in %s", line);
    if (!frame_is_cpython(frame))
        add_once(&finding->cause.functions, name_of(frame));
    free(line);
    return identity;
}

// Counts and addresses in a message differ from run to run.
static char *without_numbers(const char *text) {
    char *plain = xstrdup(text ? text : ""), *to = plain;
    for (const char *from = plain; *from;) {
        size_t digits = strspn(from, text_starts_with(from, "0x") ? "0123456789abcdefx" : "0123456789");
        *to++ = digits ? 'N' : *from;
        from += digits ? digits : 1;
    }
    *to = '\0';
    return plain;
}

static char *leak_identity(const struct finding *finding, const struct driver *driver,
                           const struct thread_stacks *failed) {
    const struct thread_stacks *at = finding->memory.allocated ? finding->memory.allocated : failed;
    const struct frame *frame = at ? story_own_frame(at) : NULL;
    char *identity = without_numbers(finding->message),
         *line = frame && frame->function ? line_of(driver, frame) : NULL;
    if (line)
        text_append(&identity, " in %s", line);
    free(line);
    return identity;
}

static char *failure_identity(const struct finding *finding, const struct thread_stacks *failed) {
    enum kind kind = finding->kind.id;
    const struct frame *frame =
        failed ? failing_frame(kind, finding->message, &failed->native, &failed->python) : NULL;
    // Every hang on a library's one big lock has the same signature.
    if (failed && finding_failed_thread(finding)->is_in_child)
        return text_format("%s, in a forked child", finding->signature);
    if (!frame || !finding->statement) // Without the line, the callers have to tell two failures apart.
        return xstrdup(finding->signature);
    char *name = name_of(frame);
    char *what = kind == KIND_EXCEPTION
                     ? text_format("%.*s", (int)strcspn(finding->signature, " "), finding->signature)
                     : xstrdup(kind == KIND_SEGV || kind == KIND_BUS_ERROR ||
                                       text_starts_with(finding->kind.name, "heap-")
                                   ? "bad access"
                                   : finding->kind.name);
    char *identity = text_format("%s in %s: %s", what, name, finding->statement);
    free(what);
    free(name);
    return identity;
}

static bool is_collecting(const struct stack *native) {
    for (size_t i = 0; i < native->count && !frame_runs_python(&native->items[i]); i++)
        if (name_in(native->items[i].function, "collect gc_collect* *GC_Collect*"))
            return true;
    return false;
}

static const struct frame *operation_of(const struct thread_stacks *at) {
    const struct frame *own = story_extension_frame(&at->native);
    return own ? own : story_called_frame(&at->native);
}

bool cause_interrupts_failure(const struct finding *finding, const struct made_choice *choice) {
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    const struct stack *python = &choice->at.python;
    return failed && failed->at.thread == choice->at.thread && python->count && failed->at.python.count &&
           python->items->line == failed->at.python.items->line &&
           text_equals(python->items->file, failed->at.python.items->file) && operation_of(&choice->at) &&
           !is_collecting(&failed->at.native);
}

// Another thread, a collection or a handler runs in the middle of an operation, which then fails in any of
// several ways.
static void add_interrupted_operations(struct finding *finding, const struct driver *driver) {
    const uint32_t intruding = LEVER_BIT(LEVER_SCHEDULE) | LEVER_BIT(LEVER_GC) | LEVER_BIT(LEVER_FINALIZER) |
                               LEVER_BIT(LEVER_SIGNAL);
    VEC_EACH (choice, &finding->choices) {
        if (choice->lever == LEVER_NONE || !(intruding & LEVER_BIT(choice->lever)) ||
            !cause_interrupts_failure(finding, choice) || is_generated(finding, choice->at.python.items))
            continue;
        char *name = name_of(operation_of(&choice->at)), *line = line_of(driver, choice->at.python.items);
        add_once(&finding->cause.symptoms, text_format("%s is interrupted, under %s", name, line));
        free(name);
        free(line);
    }
}

// Addresses are the same in every run, so a pointer into memory that was unmapped gives itself away in each
// function that follows it. Low addresses are null pointers, which any bug may have.
static char *unmapped_page(const struct finding *finding, const struct thread_stacks *failed) {
    enum { PAGE = 4096, LOWEST_MAPPING = 1 << 24 };
    const char *digits =
        finding->kind.id == KIND_SEGV ? text_after(finding->message, "invalid access at ") : NULL;
    const struct frame *frame = digits && failed ? story_frame(&failed->native) : NULL;
    unsigned long long address = frame && frame->file ? strtoull(digits, NULL, 16) : 0;
    return address < LOWEST_MAPPING ? NULL
                                    : text_format("bad access to the page at %#llx in %s",
                                                  address - address % PAGE, path_name(frame->file));
}

// Whichever switch led there, the fault is that this code waits with the GIL held. NULL for other failures.
static char *gil_hang_identity(const struct finding *finding, const struct driver *driver,
                               const struct thread_at_failure *thread) {
    if (!thread || !finding_hangs_with_gil(finding) || !story_extension_frame(&thread->at.native))
        return NULL;
    if (finding->kind.id == KIND_DEADLOCK || !thread->at.python.count)
        return xstrdup(finding->signature);
    // A spinning thread may be found anywhere in its loop.
    char *line = line_of(driver, thread->at.python.items),
         *identity = text_format("spinning with the GIL held, under %s", line);
    free(line);
    return identity;
}

void cause_find(struct finding *finding, const struct race *race, const struct driver *driver) {
    const struct thread_at_failure *thread = finding_failed_thread(finding);
    const struct thread_stacks *failed = thread ? &thread->at : NULL;
    struct cause *cause = &finding->cause;
    schema_free(&cause_schema, cause);
    if (kind_has(finding->kind.id, KIND_IS_LEAK)) {
        cause->identity = leak_identity(finding, driver, failed);
        return;
    }
    if (is_uncaught_bad_alloc(finding->kind.id, finding->message) &&
        (finding->faults.levers & LEVER_BIT(LEVER_ALLOC))) {
        cause->identity = xstrdup(finding->signature);
        return;
    }
    if ((cause->identity = gil_hang_identity(finding, driver, thread)))
        return;
    add_once(&cause->symptoms, failure_identity(finding, failed));
    add_once(&cause->symptoms, unmapped_page(finding, failed));
    add_interrupted_operations(finding, driver);
    const struct frame *freeing = finding->memory.freed ? story_frame(&finding->memory.freed->native) : NULL;
    if (freeing && freeing->function) // One stale pointer is used on many lines.
        add_once(&cause->symptoms,
                 text_format("%s, after a free in %s", finding->signature, freeing->function));
    const struct frame *called = failed ? story_called_frame(&failed->native) : NULL;
    if (freeing && freeing->function && called && frame_is_cpython(called) &&
        !story_extension_frame(&finding->memory.freed->native))
        add_once(&cause->symptoms,
                 text_format("bad access under %s, after a free in %s", called->function, freeing->function));
    char *raced = race ? race_identity(finding, race, driver) : NULL,
         *allocated = allocation_identity(finding, driver, failed);
    // The extension freed the block and then used it, whichever of its threads had to wait for that.
    if (freeing && freeing->function && cause->functions.count && finding->statement &&
        !frame_is_cpython(freeing) && !allocated)
        add_once(&cause->functions, name_of(freeing));
    cause->identity = xstrdup(kind_has(finding->kind.id, KIND_IS_ORDINARY) ? cause->symptoms.items[0]
                              : allocated                                  ? allocated
                              : raced                                      ? raced
                                                                           : cause->symptoms.items[0]);
    free(raced);
    free(allocated);
}

// Two asserts in one function have one signature, and neither the same line nor the same message.
static bool looks_the_same(const struct finding *first, const struct finding *second) {
    const struct thread_at_failure *one = finding_failed_thread(first),
                                   *other = finding_failed_thread(second);
    if (!text_equals(first->signature, second->signature))
        return false;
    if (first->kind.id != KIND_EXCEPTION || !one || !other || !one->at.python.count ||
        !other->at.python.count)
        return true;
    char *messages[] = {without_numbers(first->message), without_numbers(second->message)};
    bool is_same =
        one->at.python.items->line == other->at.python.items->line || text_equals(messages[0], messages[1]);
    free(messages[0]);
    free(messages[1]);
    return is_same;
}

// Whether both halves of this race use the memory of the other's. A function that races with itself also
// races with the others that use its data.
static bool races_within(const struct cause *part, const struct cause *whole) {
    VEC_EACH (racer, &part->racers)
        if (!words_have(&whole->racers, *racer) && !words_have(&whole->rivals, *racer))
            return false;
    return part->racers.count;
}

bool same_cause(const struct finding *first, const struct finding *second) {
    const struct cause *one = &first->cause, *other = &second->cause;
    if (!one->identity || !other->identity)
        return looks_the_same(first, second);
    if (text_equals(one->identity, other->identity) ||
        (one->teardown && text_equals(one->teardown, other->teardown)) || races_within(one, other) ||
        races_within(other, one))
        return true;
    bool are_apart =
        one->functions.count && other->functions.count && !count_shared(&one->functions, &other->functions);
    return !are_apart && count_shared(&one->symptoms, &other->symptoms);
}

bool cause_add_form(struct finding *finding, const struct finding *form) {
    bool is_new = !text_equals(finding->signature, form->signature) &&
                  add_once(&finding->forms, xstrdup(form->signature));
    VEC_EACH (signature, &form->forms)
        is_new |=
            !text_equals(finding->signature, *signature) && add_once(&finding->forms, xstrdup(*signature));
    VEC_EACH (symptom, &form->cause.symptoms)
        is_new |= add_once(&finding->cause.symptoms, xstrdup(*symptom));
    if (!finding->cause.teardown && form->cause.teardown) {
        finding->cause.teardown = xstrdup(form->cause.teardown);
        is_new = true;
    }
    return is_new;
}

struct finding *findings_with_cause(const struct findings *findings, const struct finding *finding) {
    VEC_EACH (each, findings)
        if (same_cause(*each, finding))
            return *each;
    return NULL;
}

const char *finding_key(const struct finding *finding) {
    return finding->cause.identity ? finding->cause.identity : finding->signature;
}
