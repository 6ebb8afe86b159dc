#include "finding/describe.h"

#include "finding/blame.h"
#include "symbols/stack_json.h"
#include "util/text.h"

#include <string.h>

enum { OUTPUT_KEPT = 8192 };

struct scene {
    const struct channel *channel;
    const struct plan *plan;
    const struct outcome *outcome;
    struct symbols *symbols;
    json_t *binaries; // by path
    const char *output;
};

static json_t *native_json(struct scene *scene, const struct stack *stack) {
    VEC_EACH (frame, stack) {
        char *path = frame->module ? text_valid_utf8(frame->module, strlen(frame->module)) : NULL;
        if (path && !json_object_get(scene->binaries, path))
            json_object_set_new(scene->binaries, path,
                                json_string(symbols_build_id(scene->symbols, frame->module)));
        free(path);
    }
    return stack_to_json(stack);
}

static json_t *with_stacks(struct scene *scene, json_t *object, const struct raw_stack *raw) {
    struct stack native = {0}, python = {0};
    if (raw) {
        symbols_resolve_stack(scene->symbols, scene->channel, raw, SIZE_MAX, &native);
        stack_from_python(raw, &python);
    }
    json_object_set_new(object, "native", native_json(scene, &native));
    json_object_set_new(object, "python", stack_to_json(&python));
    stack_free(&native);
    stack_free(&python);
    return object;
}

static char *choice_text(const struct choice *choice, unsigned detail) {
    static const char *const actions[] = {"finalized objects are revived and used",
                                          "new objects are walked and used", "it runs on another thread"};
    bool at_start = !choice->step && !choice->pc.module;
    switch (choice->kind) {
    case CHOICE_PAUSE:
        if (choice_splits(choice))
            return xstrdup("has read a word, and is stopped before the same instruction writes it back");
        if (choice->value)
            return xstrdup(at_start ? "starts late, after short waits have run out"
                                    : "is stopped, while short waits run out");
        return xstrdup(at_start ? "runs only when no other thread can" : "is stopped");
    case CHOICE_RANK:
        return text_format("takes rank %d; the lowest rank runs", (int16_t)choice->value);
    case CHOICE_GC:
        return text_format("allocates, which starts a collection of generation %d", choice->value % 3);
    case CHOICE_ALLOC:
        return xstrdup(choice->value & 1 ? "fails to allocate, here and from now on" : "fails to allocate");
    case CHOICE_FINALIZER:
        return text_format("starts a collection, and %s", actions[choice->value % FINALIZER_ACTION_COUNT]);
    case CHOICE_SIGNAL:
        return text_format("gets signal %u (%s)", detail, strsignal((int)detail));
    case CHOICE_STACK:
        return text_format("has a stack of %zu KiB", choice_stack_bytes(choice) >> 10);
    case CHOICE_GC_AT_END:
        return xstrdup("collects garbage after the target has returned");
    case CHOICE_FINALIZER_AT_END:
        return text_format("collects garbage after the target has returned, and %s",
                           actions[choice->value % FINALIZER_ACTION_COUNT]);
    case CHOICE_SHUTDOWN:
        return xstrdup("starts to finalize the interpreter");
    default:
        return xstrdup(choice->value % HEAP_MODE_COUNT == HEAP_GUARD
                           ? "runs with a guard page after each block"
                           : "runs with freed blocks reused at once");
    }
}

static json_t *choices_json(struct scene *scene) {
    json_t *list = json_array();
    const struct channel *channel = scene->channel;
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        if (channel->applied[i].index >= scene->plan->choices.count)
            continue;
        const struct choice *choice = &scene->plan->choices.items[channel->applied[i].index];
        char *text = choice_text(choice, channel->applied[i].detail);
        json_t *entry =
            json_pack("{ss ss? si sI ss sb}", "kind", choice_kind_name(choice->kind), "lever",
                      lever_name(choice_lever(choice->kind)), "thread", choice->thread, "step",
                      (json_int_t)choice->step, "text", text, "at_instruction", choice->pc.module != 0);
        json_array_append_new(list, with_stacks(scene, entry, channel_stack(channel, STACK_CHOICE, (int)i)));
        free(text);
    }
    return list;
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
    if (!raw->wait || raw->wait >= WAIT_KIND_COUNT)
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

static json_t *threads_json(struct scene *scene) {
    json_t *list = json_array();
    const struct outcome *outcome = scene->outcome;
    for (int id = 0; id <= (int)scene->channel->result.thread_count && id <= UINT16_MAX; id++) {
        const struct raw_stack *raw = channel_stack(scene->channel, STACK_THREAD, id);
        if (!raw)
            continue;
        char *state = state_text(raw);
        json_t *entry = json_pack("{si sb ss}", "id", id, "failed", id == outcome->thread, "state", state);
        with_stacks(scene, entry, raw);
        if (id == outcome->thread && (outcome->is_reported || !outcome->report.native.count))
            json_object_set_new(entry, "native", native_json(scene, &outcome->report.native));
        if (id == outcome->thread)
            json_object_set_new(entry, "python", stack_to_json(&outcome->report.python));
        json_array_append_new(list, entry);
        free(state);
    }
    return list;
}

// The thread that a sanitizer names on the line that holds `heading`, or -1.
static long thread_after(const char *output, const char *heading) {
    const char *line = strstr(output, heading), *name = line ? strstr(line, " thread") : NULL;
    if (!name || memchr(line, '\n', (size_t)(name - line)))
        return -1;
    return text_starts_with(name, " thread T") ? strtol(name + strlen(" thread T"), NULL, 10)
                                               : 0; // "main thread"
}

// A sanitizer numbers threads as we do, unless it has seen one that we have not. The failing thread shows
// which.
static json_t *reported_thread(const struct scene *scene, const char *heading) {
    long thread = thread_after(scene->output, heading);
    bool agrees = thread_after(scene->output, " of size ") == scene->outcome->thread;
    return agrees && thread >= 0 ? json_integer(thread) : NULL;
}

static json_t *memory_json(struct scene *scene) {
    const struct result *result = &scene->channel->result;
    const struct crash_report *report = &scene->outcome->report;
    const struct {
        const char *key;
        const struct raw_stack *ours;
        const struct stack *reported;
        const char *heading; // in the sanitizer's report
    } sides[] = {{"allocated", channel_stack(scene->channel, STACK_ALLOCATED, -1), &report->allocated,
                  "allocated by "},
                 {"freed", channel_stack(scene->channel, STACK_FREED, -1), &report->freed, "freed by "},
                 {"raced", NULL, &report->other, "  Previous "}};
    json_t *memory = json_object();
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].ours)
            json_object_set_new(
                memory, sides[i].key,
                with_stacks(scene, json_pack("{si}", "thread", sides[i].ours->thread), sides[i].ours));
        else if (sides[i].reported->count)
            json_object_set_new(memory, sides[i].key,
                                json_pack("{so* so}", "thread", reported_thread(scene, sides[i].heading),
                                          "native", native_json(scene, sides[i].reported)));
    if (result->block_size)
        json_object_set_new(memory, "size", json_integer((json_int_t)result->block_size));
    if (result->block && result->block_offset >= 0)
        json_object_set_new(memory, "offset", json_integer(result->block_offset));
    if (json_object_size(memory))
        return memory;
    json_decref(memory);
    return json_null();
}

static json_t *timeline_json(const struct channel *channel) {
    static const char *const endings[] = {"switch", "block", "exit", "failure"};
    json_t *list = json_array();
    for (uint32_t i = 0, choice = 0; i < channel->result.stretch_count && i < MAX_STRETCHES; i++) {
        const struct stretch *stretch = &channel->stretches[i];
        json_t *made = json_array();
        for (; choice < stretch->applied && choice < MAX_CHOICES; choice++)
            json_array_append_new(made, json_integer(choice));
        json_array_append_new(list, json_pack("{si sI ss so}", "thread", stretch->thread, "steps",
                                              (json_int_t)stretch->steps, "ends",
                                              endings[stretch->end % COUNT_OF(endings)], "choices", made));
    }
    return list;
}

json_t *describe_failure(const struct driver *driver, const struct plan *plan, const struct outcome *outcome,
                         struct symbols *symbols) {
    const struct channel *channel = driver->channel;
    char *output = driver_output(driver),
         *course = text_format("%016llx", (unsigned long long)channel->result.schedule_hash);
    struct scene scene = {channel, plan, outcome, symbols, json_object(), output};
    size_t length = strlen(output);
    json_t *finding =
        json_pack("{so so so so so}", "kind", json_text(outcome->report.kind), "signature",
                  json_text(outcome->signature), "message", json_text(outcome->report.message), "faults",
                  levers_to_json(plan_levers(plan)), "blame", blame_json(driver, plan, outcome, symbols));
    json_object_set_new(finding, "choices", choices_json(&scene));
    json_object_set_new(finding, "threads", threads_json(&scene));
    json_object_set_new(finding, "memory", memory_json(&scene));
    json_object_set_new(finding, "timeline", timeline_json(channel));
    json_object_set_new(finding, "course", json_string(course));
    json_object_set_new(finding, "output",
                        json_text(output + (length > OUTPUT_KEPT ? length - OUTPUT_KEPT : 0)));
    if (channel->result.script_size) {
        char *script = text_format("%.*s", (int)(channel->result.script_size % MAX_SCRIPT), channel->script);
        json_object_set_new(finding, "script", json_text(script));
        free(script);
    }
    json_t *binaries = json_array(), *build_id;
    const char *path;
    json_object_foreach (scene.binaries, path, build_id)
        json_array_append_new(binaries, json_pack("{ss sO}", "path", path, "build_id", build_id));
    json_object_set_new(finding, "binaries", binaries);
    json_decref(scene.binaries);
    free(output);
    free(course);
    return finding;
}
