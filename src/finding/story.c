#include "finding/story.h"

#include "finding/anchors.h"
#include "finding/blame.h"
#include "finding/cause.h"
#include "finding/partner.h"
#include "finding/story_frame.h"
#include "util/text.h"

enum { MOST_TOLD = 8 }; // choices; the last ones are nearest to the failure

struct teller {
    struct finding *finding;
    struct runner *runner;
    const struct plan *plan;
    const struct made_choice *pause; // the one that most likely opened the window, or NULL
    struct partner partner;          // what overtook it, if `has_partner`
    bool has_partner;
    int weight;          // of that pause
    struct stack rivals; // of all pauses
};

static struct stack one_frame(const struct frame *frame) {
    return stack_copy(&(struct stack){(struct frame *)frame, frame != NULL});
}

static void tell_at(struct finding *finding, const struct thread_stacks *at, const struct frame *frame,
                    const char *text) {
    // A stripped interpreter's offset says less than the Python function.
    if (at->python.count && frame && frame_is_cpython(frame) &&
        (!frame->function || story_is_nameless_python_wait(&at->native)))
        frame = NULL;
    struct thread_stacks frames = {at->thread, one_frame(frame),
                                   one_frame(at->python.count ? at->python.items : NULL)};
    VEC_PUSH(&finding->story, (struct story_step){frames, xstrdup(text)});
}

// What CPython does for an extension is told at the extension's own line.
static const struct frame *frame_to_tell(const struct stack *stack) {
    const struct frame *innermost = story_frame(stack), *own = story_extension_frame(stack);
    return own && own->function && (!innermost || frame_is_cpython(innermost)) ? own : innermost;
}

static void tell(struct finding *finding, const struct thread_stacks *at, const char *text) {
    tell_at(finding, at, frame_to_tell(&at->native), text);
}

static void tell_within(struct finding *finding, const struct thread_stacks *at, const char *text) {
    const struct frame *frame = frame_to_tell(&at->native), *innermost = story_frame(&at->native);
    const struct frame *operation = frame == innermost ? story_operation(&at->native) : NULL;
    char *whole = operation ? text_format("%s (inside %s)", text, operation->function) : xstrdup(text);
    tell_at(finding, at, frame, whole);
    free(whole);
}

// Once an extension's code is stopped, what CPython then does to the object is only the consequence.
static bool is_consequence(const struct made_choice *pause, const struct partner *partner) {
    return story_extension_frame(&pause->at.native) && !story_extension_frame(&partner->at.native);
}

static void tell_race(struct finding *finding, const struct made_choice *pause, bool has_own_text,
                      const struct partner *partner) {
    const char *text = partner->is_past_access
                           ? (partner->own_writes ? "has written shared memory, and is stopped"
                                                  : "has read shared memory, and is stopped")
                           : (partner->own_writes ? "is stopped just before it writes shared memory"
                                                  : "is stopped just before it reads shared memory");
    tell_within(finding, &pause->at, has_own_text ? pause->text : text);
    if (is_consequence(pause, partner) && finding->memory.freed) // The row of the free follows.
        return;
    tell_within(finding, &partner->at,
                partner->frees    ? "frees it"
                : partner->writes ? "writes the same memory"
                                  : "reads the same memory");
}

// How likely a pause is to have opened the window. One that starts a thread late, stops it in Python code or
// lets another take a lock first mostly prepares for another.
static int weight_of(const struct finding *finding, const struct made_choice *pause,
                     const struct partner *partner) {
    bool is_own = story_extension_frame(&pause->at.native),
         has_own_partner = partner && story_extension_frame(&partner->at.native);
    const bool signs[] = {is_own && has_own_partner && partner->is_unlocked,
                          is_own && has_own_partner,
                          cause_interrupts_failure(finding, pause),
                          partner,
                          is_own,
                          pause->at.native.count};
    int weight = 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        weight = 2 * weight + signs[i];
    return weight;
}

// An extension's call is stopped and then crashes, and no free or report says what another thread did to it.
static bool lacks_other_half(const struct finding *finding, const struct made_choice *pause) {
    return story_extension_frame(&pause->at.native) && cause_interrupts_failure(finding, pause) &&
           !finding->memory.freed && !finding->memory.raced && !kind_has(finding->kind.id, KIND_IS_HANG);
}

static void tell_pause(struct teller *teller, const struct made_choice *pause) {
    const struct plan *plan = teller->plan;
    struct partner partner = {0};
    size_t index = 0;
    while (index < plan->choices.count &&
           finding_choice(teller->finding, &plan->choices.items[index]) != pause)
        index++;
    bool has_partner = pause->at_instruction && index < plan->choices.count &&
                       !story_is_locking(&pause->at.native) &&
                       partner_find(teller->runner, plan, index, pause, &partner, &teller->rivals);
    if (has_partner) {
        tell_race(teller->finding, pause,
                  pause->kind == CHOICE_HOLD_STORE || choice_splits(&plan->choices.items[index]), &partner);
    } else {
        tell_within(teller->finding, &pause->at, pause->text);
        has_partner = lacks_other_half(teller->finding, pause) &&
                      partner_find_writer(teller->runner, plan, pause->at.thread, &partner);
        if (has_partner)
            tell_within(teller->finding, &partner.at, "writes memory that the stopped thread goes on to use");
    }
    int weight = weight_of(teller->finding, pause, has_partner ? &partner : NULL);
    if (weight <= teller->weight) {
        partner_free(&partner);
        return;
    }
    partner_free(&teller->partner);
    teller->pause = pause;
    teller->partner = partner;
    teller->has_partner = has_partner;
    teller->weight = weight;
}

// A change of rank matters to a reader only where the thread then loses its turn.
static bool is_worth_telling(const struct finding *finding, size_t index) {
    const struct made_choice *choice = &finding->choices.items[index];
    if (choice->kind != CHOICE_RANK)
        return choice->lever != LEVER_NONE;
    VEC_EACH (turn, &finding->timeline)
        if (turn->end == TURN_SWITCH && turn->choices.count &&
            turn->choices.items[turn->choices.count - 1] == (long)index)
            return true;
    return false;
}

static void tell_choices(struct teller *teller) {
    struct finding *finding = teller->finding;
    size_t left = 0;
    for (size_t i = 0; i < finding->choices.count; i++)
        left += is_worth_telling(finding, i);
    size_t skipped = left > MOST_TOLD + 1 ? left - MOST_TOLD : 0;
    if (skipped)
        VEC_PUSH(&finding->story,
                 (struct story_step){
                     {.thread = finding->choices.items[0].at.thread},
                     text_format("makes the first of %zu more choices, which case.json lists", skipped)});
    for (size_t i = 0; i < finding->choices.count; i++) {
        const struct made_choice *choice = &finding->choices.items[i];
        if (!is_worth_telling(finding, i))
            continue;
        if (skipped)
            skipped--;
        else if (choice->lever == LEVER_SCHEDULE)
            tell_pause(teller, choice);
        else
            tell_within(finding, &choice->at, choice->text);
    }
}

// Where no trace shows it, what another thread did to the memory, or the failure itself.
static const struct thread_stacks *other_half(const struct teller *teller) {
    const struct thread_at_failure *failed = finding_failed_thread(teller->finding);
    const struct thread_stacks *others[] = {teller->has_partner ? &teller->partner.at : NULL,
                                            teller->finding->memory.raced, teller->finding->memory.freed,
                                            failed ? &failed->at : NULL};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (others[i] && others[i]->thread != teller->pause->at.thread)
            return others[i];
    return NULL;
}

static void find_cause(const struct teller *teller) {
    struct finding *finding = teller->finding;
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    struct race race = {teller->pause, teller->pause ? other_half(teller) : NULL, &teller->rivals};
    struct made_choice access = {.at_instruction = true};
    if (finding->memory.raced && failed) { // A sanitizer has named both halves.
        access.at = failed->at;
        race = (struct race){&access, finding->memory.raced, &teller->rivals};
    }
    cause_find(finding, race.pause ? &race : NULL, teller->runner->driver);
    if (teller->has_partner)
        blame_racers(finding, &teller->pause->at, &teller->partner.at);
}

void story_add(struct runner *runner, const struct plan *plan, struct finding *finding) {
    const struct block_history *memory = &finding->memory;
    struct teller teller = {finding, runner, plan};
    enum kind kind = finding->kind.id;
    bool is_callback = kind == KIND_CALLBACK_FIRED_TWICE || kind == KIND_CALLBACK_NEVER_FIRED;
    if (memory->allocated && kind != KIND_DATA_RACE)
        tell(finding, memory->allocated, is_callback ? "promises the callback" : "allocates the block");
    tell_choices(&teller);
    if (memory->freed)
        tell(finding, memory->freed, is_callback ? "fires or cancels it" : "frees the block");
    if (memory->raced)
        tell(finding, memory->raced, "touches the memory, with nothing to order the two");
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    if (failed) {
        char *text = kind_has(kind, KIND_IS_HANG) ? xstrdup(failed->state)
                                                  : text_format("fails: %s", finding->message);
        tell_at(finding, &failed->at, story_frame(&failed->at.native), text);
        free(text);
    }
    find_cause(&teller);
    partner_free(&teller.partner);
    stack_free(&teller.rivals);
}
