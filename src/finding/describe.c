#include "finding/describe.h"

#include "finding/anchors.h"
#include "finding/blame.h"
#include "finding/run_stacks.h"
#include "util/text.h"

#include <string.h>

enum { OUTPUT_KEPT = 8192 };

struct describer {
    const struct channel *channel;
    const struct plan *plan;
    const struct outcome *outcome;
    struct symbols *symbols;
    const char *output;
    struct finding *finding;
    const struct driver *driver;
};

static void list_binaries(struct describer *describer, const struct stack *stack) {
    VEC_EACH (frame, stack) {
        bool is_listed = !frame->module;
        VEC_EACH (binary, &describer->finding->binaries)
            is_listed |= text_equals(frame->module, binary->path);
        if (!is_listed)
            VEC_PUSH(&describer->finding->binaries,
                     (struct binary){xstrdup(frame->module),
                                     xstrdup(symbols_build_id(describer->symbols, frame->module))});
    }
}

static struct thread_stacks resolve(struct describer *describer, long thread, const struct raw_stack *raw) {
    struct thread_stacks at = {thread};
    if (raw) {
        symbols_resolve_stack(describer->symbols, describer->channel, raw, SIZE_MAX, &at.native);
        stack_from_python(raw, &at.python);
    }
    list_binaries(describer, &at.native);
    return at;
}

static char *pause_text(const struct choice *choice) {
    bool at_start = !choice->step && !choice->pc.module;
    if (choice_splits(choice))
        return xstrdup("has read a word, and is stopped before the same instruction writes it back");
    if (choice->value == HOLD_THROUGH_SLEEPS)
        return xstrdup(at_start ? "starts late, after other threads' sleeps have ended"
                                : "is stopped until other threads' sleeps have ended");
    if (choice->value)
        return xstrdup(at_start ? "starts late, after short waits have run out"
                                : "is stopped, while short waits run out");
    return xstrdup(at_start ? "runs only when no other thread can" : "is stopped");
}

// The text of the choice's row, unless its value has more to say.
static char *choice_text(const struct choice *choice, unsigned detail) {
    static const char *const actions[] = {"finalized objects are revived and used",
                                          "new objects are walked and used", "it runs on another thread"};
    const char *text = choice_rows[choice->kind].text;
    unsigned value = choice_value(choice);
    switch (choice->kind) {
    case CHOICE_PAUSE:
        return pause_text(choice);
    case CHOICE_RANK:
        return xstrdup(choice->step || choice->pc.module ? "lets other threads go first"
                                                         : "takes its place among the waiting threads");
    case CHOICE_GC:
        return text_format("%s of generation %u", text, value);
    case CHOICE_ALLOC:
        return text_format("%s%s", text, value ? ", here and from now on" : "");
    case CHOICE_FINALIZER:
    case CHOICE_FINALIZER_AT_END:
        return text_format("%s, and %s", text, actions[value]);
    case CHOICE_SIGNAL:
        return text_format("gets signal %u (%s)", detail, strsignal((int)detail));
    case CHOICE_STACK:
        return text_format("has a stack of %zu KiB", choice_stack_bytes(choice) >> 10);
    case CHOICE_HEAP:
        return xstrdup(value == HEAP_GUARD   ? "runs with a guard page after each block"
                       : value == HEAP_REUSE ? "runs with freed blocks reused at once"
                                             : text);
    default:
        return xstrdup(text);
    }
}

static void describe_choices(struct describer *describer) {
    const struct channel *channel = describer->channel;
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        if (channel->applied[i].index >= describer->plan->choices.count)
            continue;
        const struct choice *choice = &describer->plan->choices.items[channel->applied[i].index];
        struct made_choice made = {
            .kind = choice->kind,
            .lever = choice_lever(choice->kind),
            .step = choice->step,
            .at_instruction = choice->pc.module,
            .text = choice_text(choice, channel->applied[i].detail),
            .anchor = anchor_describe(describer->driver, describer->symbols, channel->applied[i].index),
            .at = resolve(describer, choice->thread, channel_stack(channel, STACK_CHOICE, (int)i))};
        VEC_PUSH(&describer->finding->choices, made);
    }
}

static char *state_text(const struct raw_stack *raw) {
    static const char *const objects[WAIT_KIND_COUNT] = {
        [WAIT_MUTEX] = "a mutex",
        [WAIT_RWLOCK] = "a read-write lock",
        [WAIT_SPIN] = "a spin lock",
        [WAIT_ONCE] = "a one-time initialization",
        [WAIT_COND] = "a condition variable",
        [WAIT_SEMAPHORE] = "a lock or semaphore",
        [WAIT_BARRIER] = "a barrier",
        [WAIT_FUTEX] = "a futex",
        [WAIT_GIL] = "the GIL",
        [WAIT_IO] = "I/O or a signal",
        [WAIT_CHILD] = "a child process",
        [WAIT_KERNEL] = "a system call",
        [WAIT_SLEEP] = "its sleep to end",
        [WAIT_JOIN] = "a thread to end",
    };
    char *text = xstrdup(raw->holds_gil ? "holds the GIL and " : "");
    if (raw->role == STACK_AT_FORK)
        text_append(&text, "was here at the fork, and the child has no copy of it");
    else if (raw->is_in_child && raw->holder >= 0)
        text_append(&text, "is a child that T%d forked, and waits for %s that T%d held at the fork",
                    raw->index, objects[raw->wait % WAIT_KIND_COUNT], raw->holder);
    else if (raw->is_in_child)
        text_append(&text, "is a child that T%d forked, and waits with no thread left to wake it",
                    raw->index);
    else if (raw->wait == WAIT_SPINNING)
        text_append(&text, "spins");
    else if (!raw->wait || raw->wait >= WAIT_KIND_COUNT)
        text_append(&text, raw->failed ? "is running" : "is ready to run");
    else if (raw->wait == WAIT_JOIN && raw->holder >= 0)
        text_append(&text, "waits for T%d to end", raw->holder);
    else if (raw->holder >= 0 && raw->holder != raw->thread)
        text_append(&text, "waits for %s%s T%d holds", objects[raw->wait],
                    raw->wait == WAIT_GIL ? ", which" : " that", raw->holder);
    else
        text_append(&text, "waits for %s%s", objects[raw->wait],
                    raw->holder >= 0 && raw->wait != WAIT_SEMAPHORE ? " that it holds itself" : "");
    return text;
}

static void replace_stack(struct stack *stack, const struct stack *with) {
    stack_free(stack);
    *stack = stack_copy(with);
}

static void describe_threads(struct describer *describer) {
    const struct outcome *outcome = describer->outcome;
    for (int id = 0; id <= (int)describer->channel->result.thread_count && id <= UINT16_MAX; id++) {
        const struct raw_stack *raw = channel_stack(describer->channel, STACK_AT_FORK, id);
        if (!raw && !(raw = channel_stack(describer->channel, STACK_THREAD, id)))
            continue;
        struct thread_at_failure thread = {id == outcome->thread, raw->holds_gil, raw->is_in_child,
                                           state_text(raw), resolve(describer, id, raw)};
        if (thread.failed && (outcome->is_reported || !outcome->report.native.count)) {
            replace_stack(&thread.at.native, &outcome->report.native);
            list_binaries(describer, &thread.at.native);
        }
        if (thread.failed)
            replace_stack(&thread.at.python, &outcome->report.python);
        VEC_PUSH(&describer->finding->threads, thread);
    }
}

// The thread that a sanitizer names on the line that holds `heading`, or -1.
static long thread_after(const char *output, const char *heading) {
    const char *line = strstr(output, heading), *name = line ? strstr(line, " thread") : NULL;
    if (!name || memchr(line, '\n', (size_t)(name - line)))
        return -1;
    return text_starts_with(name, " thread T") ? strtol(name + strlen(" thread T"), NULL, 10)
                                               : 0; // "main thread"
}

// A sanitizer numbers threads as Jostle does, unless it has seen one that Jostle has not. The failing thread
// shows which.
static long reported_thread(const struct describer *describer, const char *heading) {
    bool agrees = thread_after(describer->output, " of size ") == describer->outcome->thread;
    return agrees ? thread_after(describer->output, heading) : -1;
}

// From the run's own stack, or else from the one under this heading of a sanitizer's report.
static struct thread_stacks *earlier_event(struct describer *describer, const struct raw_stack *own,
                                           const struct stack *reported, const char *heading) {
    if (!own && !reported->count)
        return NULL;
    struct thread_stacks *at = xalloc(sizeof *at);
    *at = own ? resolve(describer, own->thread, own)
              : (struct thread_stacks){reported_thread(describer, heading), stack_copy(reported)};
    list_binaries(describer, &at->native);
    return at;
}

static void describe_memory(struct describer *describer) {
    const struct channel *channel = describer->channel;
    const struct crash_report *report = &describer->outcome->report;
    struct block_history *memory = &describer->finding->memory;
    memory->allocated = earlier_event(describer, channel_stack(channel, STACK_ALLOCATED, -1),
                                      &report->allocated, "allocated by ");
    memory->freed =
        earlier_event(describer, channel_stack(channel, STACK_FREED, -1), &report->freed, "freed by ");
    memory->raced = earlier_event(describer, NULL, &report->other, "  Previous ");
    if (channel->result.block_size)
        memory->size = (long)channel->result.block_size;
    if (channel->result.block && channel->result.block_offset >= 0)
        memory->offset = channel->result.block_offset;
}

static void describe_timeline(struct describer *describer) {
    static const enum turn_end ends[] = {[STRETCH_SWITCH] = TURN_SWITCH,
                                         [STRETCH_BLOCK] = TURN_BLOCK,
                                         [STRETCH_EXIT] = TURN_EXIT,
                                         [STRETCH_FAILURE] = TURN_FAILURE};
    const struct channel *channel = describer->channel;
    for (uint32_t i = 0, choice = 0; i < channel->result.stretch_count && i < MAX_STRETCHES; i++) {
        const struct stretch *stretch = &channel->stretches[i];
        struct turn turn = {stretch->thread, stretch->steps, ends[stretch->end % COUNT_OF(ends)]};
        for (; choice < stretch->applied && choice < MAX_CHOICES; choice++)
            VEC_PUSH(&turn.choices, choice);
        VEC_PUSH(&describer->finding->timeline, turn);
    }
}

struct finding *describe_failure(const struct driver *driver, const struct plan *plan,
                                 const struct outcome *outcome, struct symbols *symbols) {
    const struct channel *channel = driver->channel;
    char *output = driver_output(driver);
    size_t length = strlen(output);
    struct finding *finding = finding_create();
    finding->kind = (struct failure_kind){outcome->report.kind_id, xstrdup(outcome->report.kind)};
    finding->signature = xstrdup(outcome->signature);
    finding->statement = xstrdup(outcome->statement);
    finding->message = xstrdup(outcome->report.message);
    finding->faults = (struct needed_levers){true, plan_levers(plan)};
    finding->needs_many_calls = channel->request.mode == MODE_LEAKS;
    finding->blame = blame_find(driver, plan, outcome, symbols);
    finding->course = text_format("%016llx", (unsigned long long)channel->result.schedule_hash);
    finding->output = xstrdup(output + (length > OUTPUT_KEPT ? length - OUTPUT_KEPT : 0));
    if (channel->result.script_size)
        finding->script =
            text_format("%.*s", (int)(channel->result.script_size % MAX_SCRIPT), channel->script);
    const struct abilities *abilities = &channel->abilities;
    if (abilities->python)
        finding->python_version = text_format("%.*s%s", (int)sizeof abilities->version, abilities->version,
                                              abilities->free_threaded ? "t" : "");
    struct describer describer = {channel, plan, outcome, symbols, output, finding, driver};
    describe_choices(&describer);
    describe_threads(&describer);
    describe_memory(&describer);
    describe_timeline(&describer);
    free(output);
    return finding;
}
