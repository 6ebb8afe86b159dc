// The members of case.json.
#include "finding/finding.h"

#include "symbols/stack_json.h"

// A story has one frame where others have an array of them.
SCHEMA_READER(stack) {
    json_t *frames = json_is_object(json) ? json_pack("[O]", json) : json_incref((json_t *)json);
    stack_from_json(frames, value);
    json_decref(frames);
    return true;
}
SCHEMA_WRITER(stack) {
    return stack_to_json(value);
}
SCHEMA_WRITER(frame) {
    const struct stack *stack = value;
    return stack->count ? frame_to_json(stack->items) : json_null();
}
SCHEMA_FREER(stack) {
    stack_free(value);
}
static const struct schema stack_schema = {sizeof(struct stack), read_stack, write_stack, .free = free_stack},
                           frame_schema = {sizeof(struct stack), read_stack, write_frame, .free = free_stack};

struct stack stack_copy(const struct stack *stack) {
    struct stack copy;
    schema_copy(&stack_schema, &copy, stack);
    return copy;
}

SCHEMA_READER(kind) {
    *(struct failure_kind *)value =
        (struct failure_kind){kind_named(json_string_value(json)), xstrdup(json_string_value(json))};
    return json_is_string(json);
}
SCHEMA_WRITER(kind) {
    return json_text(((const struct failure_kind *)value)->name);
}
SCHEMA_FREER(kind) {
    free(((struct failure_kind *)value)->name);
}
const struct schema failure_kind_schema = {sizeof(struct failure_kind), read_kind, write_kind,
                                           .free = free_kind};

SCHEMA_READER(levers) {
    uint32_t levers = levers_from_json(json);
    *(struct needed_levers *)value =
        (struct needed_levers){json_is_array(json) && (levers || !json_array_size(json)), levers};
    return json_is_array(json);
}
SCHEMA_WRITER(levers) {
    const struct needed_levers *needed = value;
    return needed->are_known ? levers_to_json(needed->levers) : json_null();
}
const struct schema needed_levers_schema = {sizeof(struct needed_levers), read_levers, .write = write_levers};

SCHEMA_READER(lever) {
    *(enum lever *)value = lever_named(json_string_value(json));
    return json_is_string(json);
}
SCHEMA_WRITER(lever) {
    return json_text(lever_name(*(const enum lever *)value));
}
static const struct schema lever_schema = {sizeof(enum lever), read_lever, .write = write_lever};

SCHEMA_READER(choice_kind) {
    *(enum choice_kind *)value = choice_kind_named(json_string_value(json));
    return json_is_string(json);
}
SCHEMA_WRITER(choice_kind) {
    return json_text(choice_kind_name(*(const enum choice_kind *)value));
}
static const struct schema choice_kind_schema = {sizeof(enum choice_kind), read_choice_kind,
                                                 .write = write_choice_kind};

SCHEMA_READER(offset) {
    *(long *)value = json_is_integer(json) ? json_integer_value(json) : NO_OFFSET;
    return json_is_integer(json);
}
SCHEMA_WRITER(offset) {
    return json_integer(*(const long *)value);
}
static const struct schema offset_schema = {sizeof(long), read_offset, .write = write_offset};

// A report shows whatever a damaged target still says. case_load() refuses to run one.
SCHEMA_READER(target) {
    struct error ignored;
    return target_from_json(value, json, &ignored);
}
SCHEMA_WRITER(target) {
    return target_to_json(value);
}
SCHEMA_FREER(target) {
    target_free(value);
}
const struct schema target_schema = {sizeof(struct target), read_target, write_target, .free = free_target};

static const char *const status_names[STATUS_COUNT] = {NULL, "new", "known", "suppressed", "fixed"};
static const char *const recheck_names[] = {NULL, "fails", "safe", "unproven"};
static const char *const owner_names[] = {NULL, "target", "cpython", "library"};
static const char *const turn_end_names[] = {NULL, "switch", "block", "exit", "failure"};
const struct schema status_schema = SCHEMA_ENUM(status_names), recheck_schema = SCHEMA_ENUM(recheck_names);
static const struct schema owner_schema = SCHEMA_ENUM(owner_names),
                           turn_end_schema = SCHEMA_ENUM(turn_end_names);

const char *status_name(enum status status) {
    return status_names[status];
}

// clang-format off
static const struct schema stacks_schema = SCHEMA_STRUCT(struct thread_stacks,
    MEMBER(struct thread_stacks, "thread", thread, schema_integer, DEFAULT_OMITTED),
    MEMBER(struct thread_stacks, "native", native, stack_schema),
    MEMBER(struct thread_stacks, "python", python, stack_schema));
static const struct schema optional_stacks_schema = SCHEMA_POINTER(stacks_schema);

static const struct schema anchor_schema = SCHEMA_STRUCT(struct choice_anchor,
    MEMBER(struct choice_anchor, "point", point, schema_text),
    MEMBER(struct choice_anchor, "visit", visit, schema_count),
    MEMBER(struct choice_anchor, "instruction_visit", instruction_visit, schema_count, DEFAULT_OMITTED),
    MEMBER(struct choice_anchor, "caller", caller, stack_schema),
    MEMBER(struct choice_anchor, "python", python, frame_schema),
    MEMBER(struct choice_anchor, "statement", statement, schema_text, DEFAULT_OMITTED));
static const struct schema optional_anchor_schema = SCHEMA_POINTER(anchor_schema);

static const struct schema choice_schema = SCHEMA_STRUCT(struct made_choice,
    MEMBER(struct made_choice, "kind", kind, choice_kind_schema),
    MEMBER(struct made_choice, "lever", lever, lever_schema),
    MEMBER(struct made_choice, "step", step, schema_integer),
    MEMBER(struct made_choice, "text", text, schema_text),
    MEMBER(struct made_choice, "at_instruction", at_instruction, schema_flag),
    MEMBER(struct made_choice, "anchor", anchor, optional_anchor_schema, DEFAULT_OMITTED),
    MEMBER(struct made_choice, NULL, at, stacks_schema));

static const struct schema thread_schema = SCHEMA_STRUCT(struct thread_at_failure,
    MEMBER(struct thread_at_failure, "id", at.thread, schema_integer),
    MEMBER(struct thread_at_failure, "failed", failed, schema_flag),
    MEMBER(struct thread_at_failure, "holds_gil", holds_gil, schema_flag, DEFAULT_OMITTED),
    MEMBER(struct thread_at_failure, "in_child", is_in_child, schema_flag, DEFAULT_OMITTED),
    MEMBER(struct thread_at_failure, "state", state, schema_text, DEFAULT_OMITTED),
    MEMBER(struct thread_at_failure, "native", at.native, stack_schema),
    MEMBER(struct thread_at_failure, "python", at.python, stack_schema));

static const struct schema memory_schema = SCHEMA_STRUCT(struct block_history,
    MEMBER(struct block_history, "allocated", allocated, optional_stacks_schema, DEFAULT_OMITTED),
    MEMBER(struct block_history, "freed", freed, optional_stacks_schema, DEFAULT_OMITTED),
    MEMBER(struct block_history, "raced", raced, optional_stacks_schema, DEFAULT_OMITTED),
    MEMBER(struct block_history, "size", size, schema_integer, DEFAULT_OMITTED),
    MEMBER(struct block_history, "offset", offset, offset_schema, DEFAULT_OMITTED));

static const struct schema indexes_schema = SCHEMA_LIST(schema_integer);
static const struct schema turn_schema = SCHEMA_STRUCT(struct turn,
    MEMBER(struct turn, "thread", thread, schema_integer),
    MEMBER(struct turn, "steps", steps, schema_count),
    MEMBER(struct turn, "ends", end, turn_end_schema),
    MEMBER(struct turn, "choices", choices, indexes_schema));

static const struct schema step_schema = SCHEMA_STRUCT(struct story_step,
    MEMBER(struct story_step, "thread", at.thread, schema_integer, DEFAULT_NULL),
    MEMBER(struct story_step, "native", at.native, frame_schema),
    MEMBER(struct story_step, "python", at.python, frame_schema),
    MEMBER(struct story_step, "text", text, schema_text));

static const struct schema blame_schema = SCHEMA_STRUCT(struct blame,
    MEMBER(struct blame, "module", module, schema_text),
    MEMBER(struct blame, "owner", owner, owner_schema));

const struct schema replay_counts_schema = SCHEMA_STRUCT(struct replay_counts,
    MEMBER(struct replay_counts, "failed", failed, schema_integer),
    MEMBER(struct replay_counts, "tried", tried, schema_count));

static const struct schema binary_schema = SCHEMA_STRUCT(struct binary,
    MEMBER(struct binary, "path", path, schema_text),
    MEMBER(struct binary, "build_id", build_id, schema_text));

const struct schema history_schema = SCHEMA_STRUCT(struct history,
    MEMBER(struct history, "found_by", found_by, schema_text, DEFAULT_OMITTED),
    MEMBER(struct history, "since", since, schema_text, DEFAULT_OMITTED),
    MEMBER(struct history, "returned", returned, schema_text, DEFAULT_OMITTED),
    MEMBER(struct history, "cleared_by", cleared_by, schema_text, DEFAULT_OMITTED),
    MEMBER(struct history, "verdict", verdict, recheck_schema, DEFAULT_OMITTED));

static const struct schema choices_schema = SCHEMA_LIST(choice_schema),
                           threads_schema = SCHEMA_LIST(thread_schema),
                           timeline_schema = SCHEMA_LIST(turn_schema),
                           story_schema = SCHEMA_LIST(step_schema),
                           binaries_schema = SCHEMA_LIST(binary_schema);

const struct schema cause_schema = SCHEMA_STRUCT(struct cause,
    MEMBER(struct cause, "identity", identity, schema_text, DEFAULT_OMITTED),
    MEMBER(struct cause, "teardown", teardown, schema_text, DEFAULT_OMITTED),
    MEMBER(struct cause, "symptoms", symptoms, schema_texts, DEFAULT_OMITTED),
    MEMBER(struct cause, "racers", racers, schema_texts, DEFAULT_OMITTED),
    MEMBER(struct cause, "rivals", rivals, schema_texts, DEFAULT_OMITTED),
    MEMBER(struct cause, "faulty_functions", functions, schema_texts, DEFAULT_OMITTED));

static const struct schema brief_schema = SCHEMA_STRUCT(struct finding,
    MEMBER(struct finding, "kind", kind, failure_kind_schema),
    MEMBER(struct finding, "signature", signature, schema_text),
    MEMBER(struct finding, "message", message, schema_text),
    MEMBER(struct finding, "statement", statement, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, NULL, cause, cause_schema),
    MEMBER(struct finding, "forms", forms, schema_texts, DEFAULT_OMITTED),
    MEMBER(struct finding, "faults", faults, needed_levers_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "blame", blame, blame_schema, DEFAULT_NULL),
    MEMBER(struct finding, "first_run", first_run, schema_integer, DEFAULT_OMITTED),
    MEMBER(struct finding, "first_seconds", first_seconds, schema_instant, DEFAULT_OMITTED),
    MEMBER(struct finding, "replayed_seconds", replayed_seconds, schema_instant, DEFAULT_OMITTED),
    MEMBER(struct finding, "replays", replays, replay_counts_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "without_jostle", without_jostle, replay_counts_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "note", rule, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "matches", matches, schema_maybe, DEFAULT_OMITTED),
    MEMBER(struct finding, "strategy", strategy, schema_text, DEFAULT_OMITTED));

static const struct schema finding_schema = SCHEMA_STRUCT(struct finding,
    {.schema = &brief_schema},
    MEMBER(struct finding, "target", target, target_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "story", story, story_schema),
    MEMBER(struct finding, "choices", choices, choices_schema),
    MEMBER(struct finding, "threads", threads, threads_schema),
    MEMBER(struct finding, "memory", memory, memory_schema, DEFAULT_NULL),
    MEMBER(struct finding, "timeline", timeline, timeline_schema),
    MEMBER(struct finding, "course", course, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "output", output, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "script", script, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "python_version", python_version, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "binaries", binaries, binaries_schema),
    MEMBER(struct finding, "saved_in", saved_in, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "tape_hash", tape_hash, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "next_tape_hash", next_tape_hash, schema_text, DEFAULT_OMITTED),
    MEMBER(struct finding, "harness", is_harness, schema_flag, DEFAULT_OMITTED),
    MEMBER(struct finding, "nightly", history, history_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "status", status, status_schema, DEFAULT_OMITTED),
    MEMBER(struct finding, "reason", reason, schema_text, DEFAULT_OMITTED));
// clang-format on

struct finding *finding_from_json(const json_t *json) {
    struct finding *finding = xalloc(sizeof *finding);
    schema_read(&finding_schema, json, finding);
    finding->stored = json_incref((json_t *)json);
    return finding;
}

json_t *finding_to_json(const struct finding *finding) {
    return schema_rewrite(&finding_schema, finding, finding->stored);
}

json_t *findings_to_json(const struct findings *findings) {
    json_t *list = json_array();
    VEC_EACH (finding, findings) {
        json_t *brief = schema_write(&brief_schema, *finding);
        json_object_set_new(brief, "case", json_text((*finding)->folder));
        json_array_append_new(list, brief);
    }
    return list;
}

// Takes the JSON.
static struct finding *copy_from(json_t *json, const struct finding *original) {
    struct finding *copy = finding_from_json(json);
    copy->folder = xstrdup(original->folder);
    json_decref(json);
    return copy;
}

struct finding *finding_copy(const struct finding *finding) {
    return copy_from(finding_to_json(finding), finding);
}

void finding_update(struct finding *finding, const struct finding *newer) {
    json_t *json = finding_to_json(finding);
    json_object_update_new(json, finding_to_json(newer));
    struct finding *updated = copy_from(json, finding), old = *finding;
    *finding = *updated;
    *updated = old;
    finding_free(updated);
}

struct finding *finding_brief(const struct finding *finding) {
    return copy_from(schema_write(&brief_schema, finding), finding);
}

void finding_free(struct finding *finding) {
    if (!finding)
        return;
    json_decref(finding->stored);
    free(finding->folder);
    schema_free(&finding_schema, finding);
    free(finding);
}
