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
};

static struct stack one_frame(const struct frame *frame) {
    return stack_copy(&(struct stack){(struct frame *)frame, frame != NULL});
}

static void tell_at(struct finding *finding, const struct thread_stacks *at, const struct frame *frame,
                    const char *text) {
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

static void tell_race(struct finding *finding, const struct made_choice *pause, bool splits,
                      const struct partner *partner) {
    const char *text = partner->is_past_access
                           ? (partner->own_writes ? "has written shared memory, and is stopped"
                                                  : "has read shared memory, and is stopped")
                           : (partner->own_writes ? "is stopped just before it writes shared memory"
                                                  : "is stopped just before it reads shared memory");
    tell_within(finding, &pause->at, splits ? pause->text : text);
    tell_within(finding, &partner->at,
                partner->frees    ? "frees it"
                : partner->writes ? "writes the same memory"
                                  : "reads the same memory");
}

static void tell_pause(struct teller *teller, const struct made_choice *pause) {
    const struct plan *plan = teller->plan;
    struct partner partner = {0};
    size_t index = 0;
    while (index < plan->choices.count &&
           finding_choice(teller->finding, &plan->choices.items[index]) != pause)
        index++;
    bool has_partner = pause->at_instruction && index < plan->choices.count &&
                       partner_find(teller->runner, plan, index, pause, &partner);
    if (has_partner)
        tell_race(teller->finding, pause, choice_splits(&plan->choices.items[index]), &partner);
    else
        tell_within(teller->finding, &pause->at, pause->text);
    // A pause that only starts a thread late, or stops it in Python code, mostly prepares for another.
    const struct made_choice *held = teller->pause;
    int weight = 4 * has_partner + 2 * (story_extension_frame(&pause->at.native) != NULL) +
                 (pause->at.native.count > 0);
    if (weight >
        (held ? 4 * teller->has_partner + 2 * (story_extension_frame(&held->at.native) != NULL) + 1 : 0)) {
        partner_free(&teller->partner);
        *teller = (struct teller){teller->finding, teller->runner, plan, pause, partner, has_partner};
    } else {
        partner_free(&partner);
    }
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
    struct race race = {teller->pause, teller->pause ? other_half(teller) : NULL};
    struct made_choice access = {.at_instruction = true};
    if (finding->memory.raced && failed) { // A sanitizer has named both halves.
        access.at = failed->at;
        race = (struct race){&access, finding->memory.raced};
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
}
