// What a campaign does with a run that the judge excused. The excuse must have a cause, so the search also
// gets the tape without it. Each distinct failure becomes a note, with a case that replays it.
#include "campaign/campaign_state.h"

#include "finding/case.h"
#include "finding/run_stacks.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

enum {
    CONTROLS = 4, // for each failure, since one tape may need its excuse and the next may not
    FRAMES_COMPARED = 3,
    LONGEST_NOTED_MESSAGE = 200,
};

// Tells failures apart without symbols.
static uint64_t failure_key(const struct channel *channel, const struct outcome *outcome) {
    const struct result *result = &channel->result;
    if (result->passed_exception.type)
        return hash_pair(result->passed_exception.type, result->passed_exception.lines);
    uint64_t key = outcome->report.kind_id;
    const struct raw_stack *stack = channel_failed_stack(channel);
    stack = stack ? stack : channel_stack(channel, STACK_THREAD, -1);
    for (uint32_t i = 0; stack && i < stack->python_count && i < FRAMES_COMPARED; i++)
        key = hash_pair(key, (uint64_t)stack->python[i].line);
    return key;
}

// A fault raises the same exception on every line that it strikes, and that is one note.
static uint64_t note_key(const struct channel *channel, const struct outcome *outcome) {
    bool is_from_fault = rule_levers(outcome->rule) && channel->result.passed_exception.type;
    return hash_pair(hash_text(outcome->rule->name),
                     is_from_fault ? channel->result.passed_exception.type : failure_key(channel, outcome));
}

static void try_plan(struct campaign *campaign, const struct plan *control, const struct plan *plan) {
    if (control->choices.count && plan_hash(control) != plan_hash(plan))
        search_add_seed(campaign->search, control);
}

static void try_without_faults(struct campaign *campaign, const struct plan *plan, uint32_t levers) {
    struct plan control = {0};
    plan_copy(&control, plan);
    for (size_t i = control.choices.count; i--;)
        if (levers & LEVER_BIT(choice_lever(control.choices.items[i].kind)))
            plan_remove(&control, i, 1);
    try_plan(campaign, &control, plan);
    plan_free(&control);
}

static void try_with_holds_of(struct campaign *campaign, const struct plan *plan, unsigned milliseconds) {
    struct plan control = {0};
    plan_copy(&control, plan);
    VEC_EACH (choice, &control.choices)
        if (choice->kind == CHOICE_PAUSE && choice_hold_ms(choice) > milliseconds)
            choice->value -= choice_hold_ms(choice) - milliseconds;
    try_plan(campaign, &control, plan);
    plan_free(&control);
}

// If the failure comes without its supposed cause, the search meets it again with no excuse.
static void queue_controls(struct campaign *campaign, const struct plan *plan,
                           const struct channel *channel) {
    try_without_faults(campaign, plan, channel->result.excuses & ALL_LEVERS);
    if (channel->result.excuses & EXCUSE_TIMEOUT) {
        try_with_holds_of(campaign, plan, 0);
        try_with_holds_of(campaign, plan, USUAL_STALL_MS);
    }
}

// The innermost line of the target's own native code, or of any Python code.
static char *place_of(const struct campaign *campaign, const struct stack *stack) {
    VEC_EACH (frame, stack)
        if (frame->file && frame->line && frame_matters(frame) && !frame_is_call_machinery(frame) &&
            (!frame->module || tested_is_own_binary(campaign, frame->module)))
            return text_format("%s:%d", path_name(frame->file), frame->line);
    return NULL;
}

// Only what is cheap to know: `jostle replay` shows the rest.
static char *save_note(struct campaign *campaign, const struct plan *plan, const struct outcome *outcome) {
    const struct crash_report *report = &outcome->report;
    struct finding *finding = finding_create();
    finding->kind = (struct failure_kind){report->kind_id, xstrdup(report->kind)};
    finding->signature = xstrdup(outcome->signature);
    finding->message = xstrdup(report->message);
    finding->rule = xstrdup(outcome->rule->name);
    finding->faults = (struct needed_levers){true, plan_levers(plan)};
    VEC_PUSH(&finding->threads,
             (struct thread_at_failure){
                 .failed = true,
                 .at = {outcome->thread, stack_copy(&report->native), stack_copy(&report->python)}});
    // Hidden, so that neither a report nor a shell's `*` takes a note for a finding.
    char *out = text_format("%s/.notes", campaign->options.out);
    struct error only_a_note_is_lost;
    bool is_saved = case_save(out, finding, campaign->target, plan, plan, &only_a_note_is_lost);
    char *folder = is_saved ? xstrdup(finding->folder) : NULL;
    finding_free(finding);
    free(out);
    return folder;
}

static struct excused_failure *recorded(struct campaign *campaign, const struct rule *rule,
                                        const char *signature) {
    VEC_EACH (each, &campaign->summary.record.excused)
        if (text_equals(each->rule, rule->name) &&
            (signature ? text_equals(each->signature, signature) : !each->signature))
            return each;
    return NULL;
}

// `outcome` is signed, or else it stands for all of the rule's failures that have no note of their own.
static size_t record_of(struct campaign *campaign, const struct plan *plan, const struct outcome *outcome) {
    __typeof__(campaign->summary.record.excused) *list = &campaign->summary.record.excused;
    const struct excused_failure *known = recorded(campaign, outcome->rule, outcome->signature);
    if (known)
        return (size_t)(known - list->items);
    struct excused_failure failure = {.rule = xstrdup(outcome->rule->name)};
    if (outcome->signature) {
        bool is_native = !kind_has(outcome->report.kind_id, KIND_IS_ORDINARY | KIND_IS_HANG);
        failure.signature = xstrdup(outcome->signature);
        failure.message = xstrdup(outcome->report.message);
        failure.place = is_native ? place_of(campaign, &outcome->report.native) : NULL;
        failure.place = failure.place ? failure.place : place_of(campaign, &outcome->report.python);
        failure.folder = save_note(campaign, plan, outcome);
    }
    VEC_PUSH(list, failure);
    return list->count - 1;
}

static size_t describe_excused(struct campaign *campaign, struct driver *driver, const struct plan *plan,
                               struct outcome *outcome) {
    size_t listed = 0;
    VEC_EACH (each, &campaign->summary.record.excused)
        listed += text_equals(each->rule, outcome->rule->name);
    if (listed >= MAX_EXCUSED_FAILURES) {
        summary_count_loss(campaign, LIMIT_EXCUSED_FAILURES, 1);
        return record_of(campaign, plan, &(struct outcome){.rule = outcome->rule});
    }
    if (!driver->channel->result.passed_exception.type) {
        outcome_sign(outcome, driver->channel, campaign->symbols);
        return record_of(campaign, plan, outcome);
    }
    // The exception was let pass, so that the run could go on. Another run stops at it.
    struct runner runner = campaign_runner(campaign, driver, MODE_PLAIN);
    struct outcome stopped;
    struct error ignored;
    runner.replays_notes = true;
    bool repeats = runner_run(&runner, plan, (struct request){0}, &stopped, &ignored) && stopped.rule;
    size_t index = record_of(campaign, plan, repeats ? &stopped : &(struct outcome){.rule = outcome->rule});
    outcome_free(&stopped);
    return index;
}

void excused_take(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                  struct outcome *outcome) {
    if (proposal->mode != MODE_PLAIN) // Such a run is no replayable test of its own.
        return;
    const struct channel *channel = driver->channel;
    struct plan plan = {0};
    plan_copy(&plan, &proposal->plan);
    plan_keep_used(&plan, channel);
    if (counter_add(&campaign->excuse_counts, failure_key(channel, outcome)) < CONTROLS)
        queue_controls(campaign, &plan, channel);
    struct known_excuse excuse = {note_key(channel, outcome), SIZE_MAX};
    VEC_EACH (known, &campaign->excuses)
        excuse.index = known->key == excuse.key ? known->index : excuse.index;
    if (excuse.index == SIZE_MAX) {
        excuse.index = describe_excused(campaign, driver, &plan, outcome);
        VEC_PUSH(&campaign->excuses, excuse);
    }
    campaign->summary.record.excused.items[excuse.index].runs++;
    plan_free(&plan);
}

static void note_excused(struct campaign *campaign, const struct excused_failure *failure) {
    const struct rule *rule = rule_named(failure->rule);
    char *note = text_format("%ld %s %s, which is not a finding", failure->runs,
                             failure->runs == 1 ? "run" : "runs", rule->text);
    if (rule->unless_named) {
        char *levers = levers_text(rule_levers(rule));
        text_append(&note, " without --faults %s", levers);
        free(levers);
    }
    if (failure->message)
        text_append(&note, ": %.*s", (int)strnlen(failure->message, LONGEST_NOTED_MESSAGE), failure->message);
    if (failure->place)
        text_append(&note, " (%s)", failure->place);
    char *folder = failure->folder ? text_shell_word(failure->folder) : NULL;
    summary_note(campaign, folder ? "%s; see: jostle replay %s" : "%s.%.0s", note, folder ? folder : "");
    free(folder);
    free(note);
}

void excused_add_notes(struct campaign *campaign) {
    // What turned out to need no excuse is a finding, and no note as well.
    VEC_EACH (failure, &campaign->summary.record.excused)
        if (!findings_find(&campaign->summary.findings, failure->signature))
            note_excused(campaign, failure);
}
