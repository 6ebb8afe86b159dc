#include "finding/story.h"

#include "finding/story_frame.h"
#include "util/text.h"

enum { MOST_TOLD = 8 }; // choices; the last ones are nearest to the failure

static struct stack one_frame(const struct frame *frame) {
    return stack_copy(&(struct stack){(struct frame *)frame, frame != NULL});
}

static void tell(struct finding *finding, const struct thread_stacks *at, const char *text) {
    struct thread_stacks frames = {at->thread, one_frame(story_frame(&at->native)),
                                   one_frame(at->python.count ? at->python.items : NULL)};
    VEC_PUSH(&finding->story, (struct story_step){frames, xstrdup(text)});
}

static void tell_choice(struct finding *finding, const struct made_choice *choice, const char *text) {
    const struct frame *operation = story_operation(&choice->at.native);
    char *whole = operation ? text_format("%s (inside %s)", text, operation->function) : xstrdup(text);
    tell(finding, &choice->at, whole);
    free(whole);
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

static void tell_pause(struct finding *finding, struct runner *runner, const struct plan *plan, size_t index,
                       const struct made_choice *told) {
    const struct conflict *conflict = conflict_at(runner, plan, index);
    if (!conflict) {
        tell_choice(finding, told, told->text);
        return;
    }
    bool is_before = is_same_visit(conflict->first, &plan->choices.items[index]),
         writes = conflict->flags & ACCESS_WRITE;
    const char *text = is_before ? (writes ? "is stopped just before it writes shared memory"
                                           : "is stopped just before it reads shared memory")
                                 : (writes ? "has written shared memory, and is stopped"
                                           : "has read shared memory, and is stopped");
    tell_choice(finding, told, choice_splits(&plan->choices.items[index]) ? told->text : text);
    const struct channel *channel = runner->driver->channel;
    struct thread_stacks other = {conflict->other_thread};
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES && !other.native.count; i++)
        if (channel->modules[i].id == conflict->second.pc.module)
            symbols_resolve(runner->symbols, channel->modules[i].path, conflict->second.pc.offset,
                            &other.native);
    tell(finding, &other,
         conflict->other_flags & ACCESS_WRITE ? "writes the same memory" : "reads the same memory");
    stack_free(&other.native);
}

static bool is_pause_at_instruction(const struct choice *choice, const struct made_choice *made) {
    return made->at_instruction && choice->kind == CHOICE_PAUSE && choice->pc.module &&
           choice->thread == made->at.thread && choice->step == made->step;
}

static void tell_choices(struct finding *finding, struct runner *runner, const struct plan *plan) {
    size_t first = finding->choices.count > MOST_TOLD + 1 ? finding->choices.count - MOST_TOLD : 0;
    if (first)
        VEC_PUSH(&finding->story,
                 (struct story_step){
                     {.thread = finding->choices.items[0].at.thread},
                     text_format("makes the first of %zu more choices, which case.json lists", first)});
    for (size_t i = first; i < finding->choices.count; i++) {
        const struct made_choice *told = &finding->choices.items[i];
        size_t index = 0;
        while (index < plan->choices.count && !is_pause_at_instruction(&plan->choices.items[index], told))
            index++;
        if (index < plan->choices.count)
            tell_pause(finding, runner, plan, index, told);
        else if (told->lever != LEVER_NONE)
            tell_choice(finding, told, told->text);
    }
}

void story_add(struct runner *runner, const struct plan *plan, struct finding *finding) {
    const struct block_history *memory = &finding->memory;
    enum kind kind = finding->kind.id;
    bool is_callback = kind == KIND_CALLBACK_FIRED_TWICE || kind == KIND_CALLBACK_NEVER_FIRED;
    if (memory->allocated && kind != KIND_DATA_RACE)
        tell(finding, memory->allocated, is_callback ? "promises the callback" : "allocates the block");
    tell_choices(finding, runner, plan);
    if (memory->freed)
        tell(finding, memory->freed, is_callback ? "fires or cancels it" : "frees the block");
    if (memory->raced)
        tell(finding, memory->raced, "touches the memory, with nothing to order the two");
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    if (failed) {
        char *text = kind_has(kind, KIND_IS_HANG) ? xstrdup(failed->state)
                                                  : text_format("fails: %s", finding->message);
        tell(finding, &failed->at, text);
        free(text);
    }
}
