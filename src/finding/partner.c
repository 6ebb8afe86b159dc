#include "finding/partner.h"

#include "finding/anchors.h"
#include "finding/rivals.h"
#include "finding/run_stacks.h"
#include "finding/story_frame.h"
#include "util/scan.h"

enum {
    EARLIER_CONFLICTS = 3, // A pointer is read a few accesses before its object is touched.
    MOST_SUSPECTS = 6,
};

struct suspects {
    size_t count;
    struct conflict items[MOST_SUSPECTS];
};

void partner_free(struct partner *partner) {
    stack_free(&partner->at.native);
    stack_free(&partner->at.python);
}

static bool is_visit_of(struct visit visit, const struct choice *choice) {
    return pc_equals(visit.pc, choice->pc) && visit.nth == choice->step && visit.since == choice->since;
}

static void add_suspect(struct suspects *suspects, const struct conflict *conflict) {
    if (suspects->count < MOST_SUSPECTS)
        suspects->items[suspects->count++] = *conflict;
}

// The access at the pause comes first, then those that the same code made just before.
static struct suspects find_suspects(const struct channel *channel, const struct choice *pause) {
    struct suspects suspects = {0};
    const struct conflict *at = NULL, *conflicts = channel->conflicts;
    for (const struct conflict *each = conflicts; each < conflicts + channel_conflict_count(channel); each++)
        if (each->thread == pause->thread &&
            (is_visit_of(each->first, pause) || (!at && is_visit_of(each->next, pause))))
            at = each;
    if (!at)
        return suspects;
    add_suspect(&suspects, at);
    for (const struct conflict *each = at; each > conflicts && at - each < EARLIER_CONFLICTS; each--)
        if (each[-1].thread == at->thread && each[-1].first.pc.module == pause->pc.module)
            add_suspect(&suspects, each - 1);
    return suspects;
}

// The window may open with the access before the pause, or close with the one after it.
static void add_rivals(struct stack *rivals, const struct runner *runner, const struct choice *pause) {
    const struct channel *channel = runner->driver->channel;
    for (uint32_t i = 0; i < channel_conflict_count(channel); i++) {
        const struct conflict *each = &channel->conflicts[i];
        if (each->thread == pause->thread &&
            (is_visit_of(each->first, pause) || is_visit_of(each->next, pause)))
            rivals_add(rivals, channel, runner->symbols, each);
    }
}

static bool is_freeing(const struct stack *stack) {
    for (size_t i = 0; i < stack->count && !frame_runs_python(&stack->items[i]); i++)
        if (name_in(stack->items[i].function,
                    "free *Mem_Free *Object_Free *_DebugFree *_DebugRawFree *GC_Del") ||
            (!i && name_in(stack->items[i].function, "operator?delete*")))
            return true;
    return false;
}

// A trace knows only the instruction. Stopping its thread there gives the stacks.
static struct partner look_at(struct runner *runner, const struct plan *before,
                              const struct conflict *conflict, const struct choice *pause) {
    struct partner partner = {{conflict->other_thread},
                              conflict->other_flags & ACCESS_WRITE,
                              .is_past_access = !is_visit_of(conflict->first, pause),
                              .own_writes = conflict->flags & ACCESS_WRITE,
                              .is_unlocked = conflict_is_unlocked(conflict)};
    struct plan probe = {0};
    struct outcome outcome;
    struct error ignored;
    plan_copy(&probe, before);
    plan_add(&probe, (struct choice){CHOICE_PAUSE, conflict->other_thread, .step = conflict->second.nth,
                                     .pc = conflict->second.pc, .since = conflict->second.since});
    bool ran = runner_run(runner, &probe, (struct request){.explain = true}, &outcome, &ignored);
    const struct channel *channel = runner->driver->channel;
    for (uint32_t i = 0; ran && i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        const struct raw_stack *raw = channel->applied[i].index == before->choices.count
                                          ? channel_stack(channel, STACK_CHOICE, (int)i)
                                          : NULL;
        if (raw) {
            symbols_resolve_stack(runner->symbols, channel, raw, SIZE_MAX, &partner.at.native);
            stack_from_python(raw, &partner.at.python);
        }
    }
    const struct raw_module *module = ran ? channel_module(channel, conflict->second.pc.module) : NULL;
    if (!partner.at.native.count && module)
        symbols_resolve(runner->symbols, module->path, conflict->second.pc.offset, &partner.at.native);
    partner.frees = partner.writes && is_freeing(&partner.at.native);
    outcome_free(&outcome);
    plan_free(&probe);
    return partner;
}

bool partner_find(struct runner *runner, const struct plan *plan, size_t index,
                  const struct made_choice *pause, struct partner *partner, struct stack *rivals) {
    const struct choice *choice = &plan->choices.items[index];
    struct plan before = {0};
    struct outcome outcome;
    struct error ignored;
    // Without this pause and the later ones, the two accesses come in their harmless order.
    plan_copy(&before, plan);
    for (size_t i = before.choices.count; i-- > index;)
        if (before.choices.items[i].pc.module)
            plan_remove(&before, i, 1);
    bool traced =
        runner_run(runner, &before, (struct request){.mode = MODE_TRACE_CONFLICTS, .lists_modules = true},
                   &outcome, &ignored);
    outcome_free(&outcome);
    struct suspects suspects = traced ? find_suspects(runner->driver->channel, choice) : (struct suspects){0};
    if (traced)
        add_rivals(rivals, runner, choice);
    // The nearest conflict is often with CPython's allocator, long after the extension's own code let go of
    // the object.
    bool wants_extension = story_extension_frame(&pause->at.native);
    for (size_t i = 0; i < suspects.count; i++) {
        struct partner next = look_at(runner, &before, &suspects.items[i], choice);
        bool is_good = !wants_extension || story_extension_frame(&next.at.native);
        if (i)
            partner_free(is_good ? partner : &next);
        if (!i || is_good)
            *partner = next;
        if (is_good)
            break;
    }
    plan_free(&before);
    return suspects.count;
}

bool partner_find_writer(struct runner *runner, const struct plan *plan, long thread,
                         struct partner *partner) {
    struct outcome outcome;
    struct error ignored;
    bool traced =
        runner_run(runner, plan, (struct request){.mode = MODE_TRACE_CONFLICTS}, &outcome, &ignored);
    outcome_free(&outcome);
    const struct channel *channel = runner->driver->channel;
    for (uint32_t i = traced ? channel_conflict_count(channel) : 0; i--;) {
        const struct conflict *last = &channel->conflicts[i];
        if (last->other_thread != thread || !(last->flags & ACCESS_WRITE) ||
            (last->flags & ACCESS_BOOKKEEPING) ||
            last->first.pc.module == channel->abilities.interpreter_module ||
            last->first.pc.module != last->second.pc.module)
            continue;
        struct conflict reversed = {.first = last->second,
                                    .second = last->first,
                                    .thread = last->other_thread,
                                    .other_thread = last->thread,
                                    .flags = last->other_flags,
                                    .other_flags = last->flags};
        *partner = look_at(runner, plan, &reversed, &(struct choice){0});
        return true;
    }
    return false;
}
