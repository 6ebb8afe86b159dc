#include "finding/story.h"

#include "finding/story_frame.h"
#include "symbols/stack_json.h"
#include "util/text.h"

enum { MOST_TOLD = 8 };

static void tell(json_t *story, const json_t *thread, const json_t *where, const char *text) {
    json_t *python = json_array_get(json_object_get(where, "python"), 0);
    struct stack stack;
    stack_from_json(json_object_get(where, "native"), &stack);
    const struct frame *frame = story_frame(&stack);
    json_array_append_new(story, json_pack("{sO? so sO? so}", "thread", thread, "native",
                                           frame ? frame_to_json(frame) : json_null(), "python", python,
                                           "text", json_text(text)));
    stack_free(&stack);
}

static void tell_choice(json_t *story, const json_t *choice, const char *text) {
    struct stack stack;
    stack_from_json(json_object_get(choice, "native"), &stack);
    const struct frame *operation = story_operation(&stack);
    char *whole = operation ? text_format("%s (inside %s)", text, operation->function) : xstrdup(text);
    tell(story, json_object_get(choice, "thread"), choice, whole);
    free(whole);
    stack_free(&stack);
}

static bool is_same_visit(struct visit visit, const struct choice *choice) {
    return pc_equals(visit.pc, choice->pc) && visit.nth == choice->step;
}

// From a trace of the tape without this pause, in which the two accesses come in their harmless order.
static const struct conflict *conflict_at(struct runner *runner, const struct plan *plan, size_t index) {
    struct plan before = {0};
    struct outcome outcome;
    struct error ignored;
    const struct choice *pause = &plan->choices.items[index];
    VEC_EACH (choice, &plan->choices)
        if (choice != pause && (choice < pause || !choice->pc.module))
            plan_add(&before, *choice);
    VEC_EACH (byte, &plan->data)
        VEC_PUSH(&before.data, *byte);
    bool traced = runner_run(runner, &before, (struct request){.mode = MODE_TRACE_CONFLICTS, .explain = true},
                             &outcome, &ignored);
    outcome_free(&outcome);
    plan_free(&before);
    const struct channel *channel = runner->driver->channel;
    const struct conflict *found = NULL;
    for (uint32_t i = 0; traced && i < channel_conflict_count(channel); i++) {
        const struct conflict *conflict = &channel->conflicts[i];
        if (conflict->thread == pause->thread &&
            (is_same_visit(conflict->first, pause) || (!found && is_same_visit(conflict->next, pause))))
            found = conflict;
    }
    return found;
}

static void tell_pause(json_t *story, struct runner *runner, const struct plan *plan, size_t index,
                       const json_t *told) {
    const struct conflict *conflict = conflict_at(runner, plan, index);
    if (!conflict) {
        tell_choice(story, told, json_get_text(told, "text", ""));
        return;
    }
    bool is_before = is_same_visit(conflict->first, &plan->choices.items[index]),
         writes = conflict->flags & ACCESS_WRITE;
    const char *text = is_before ? (writes ? "is stopped just before it writes shared memory"
                                           : "is stopped just before it reads shared memory")
                                 : (writes ? "has written shared memory, and is stopped"
                                           : "has read shared memory, and is stopped");
    tell_choice(story, told,
                choice_splits(&plan->choices.items[index]) ? json_get_text(told, "text", "") : text);
    const struct channel *channel = runner->driver->channel;
    struct stack rival = {0};
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES && !rival.count; i++)
        if (channel->modules[i].id == conflict->second.pc.module)
            symbols_resolve(runner->symbols, channel->modules[i].path, conflict->second.pc.offset, &rival);
    json_t *where = json_pack("{si so}", "thread", conflict->other_thread, "native", stack_to_json(&rival));
    tell(story, json_object_get(where, "thread"), where,
         conflict->other_flags & ACCESS_WRITE ? "writes the same memory" : "reads the same memory");
    json_decref(where);
    stack_free(&rival);
}

static void tell_choices(json_t *story, struct runner *runner, const struct plan *plan,
                         const json_t *choices) {
    for (size_t i = json_array_size(choices) > MOST_TOLD ? json_array_size(choices) - MOST_TOLD : 0;
         i < json_array_size(choices); i++) {
        const json_t *told = json_array_get(choices, i);
        size_t index = 0;
        while (index < plan->choices.count &&
               !(plan->choices.items[index].kind == CHOICE_PAUSE && plan->choices.items[index].pc.module &&
                 plan->choices.items[index].thread == json_get_integer(told, "thread", -1) &&
                 plan->choices.items[index].step == json_get_integer(told, "step", -1)))
            index++;
        if (index < plan->choices.count && json_is_true(json_object_get(told, "at_instruction")))
            tell_pause(story, runner, plan, index, told);
        else if (json_is_string(json_object_get(told, "lever")))
            tell_choice(story, told, json_get_text(told, "text", ""));
    }
}

void story_add(struct runner *runner, const struct plan *plan, json_t *finding) {
    json_t *story = json_array(), *memory = json_object_get(finding, "memory"), *thread;
    const char *kind = json_get_text(finding, "kind", "");
    bool is_callback = text_starts_with(kind, "callback");
    const json_t *allocated = json_object_get(memory, "allocated"), *freed = json_object_get(memory, "freed"),
                 *raced = json_object_get(memory, "raced");
    if (allocated && !text_equals(kind, "data-race"))
        tell(story, json_object_get(allocated, "thread"), allocated,
             is_callback ? "promises the callback" : "allocates the block");
    tell_choices(story, runner, plan, json_object_get(finding, "choices"));
    if (freed)
        tell(story, json_object_get(freed, "thread"), freed,
             is_callback ? "fires or cancels it" : "frees the block");
    if (raced)
        tell(story, json_object_get(raced, "thread"), raced,
             "touches the memory, with nothing to order the two");
    size_t index;
    json_array_foreach (json_object_get(finding, "threads"), index, thread)
        if (json_is_true(json_object_get(thread, "failed"))) {
            char *text = kind_is_hang(kind)
                             ? xstrdup(json_get_text(thread, "state", ""))
                             : text_format("fails: %s", json_get_text(finding, "message", kind));
            tell(story, json_object_get(thread, "id"), thread, text);
            free(text);
        }
    json_object_set_new(finding, "story", story);
}
