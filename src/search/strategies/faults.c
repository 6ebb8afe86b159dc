// Single faults, one for each distinct call stack first, as SQLite tests its allocations. Runs that reach new
// places are then built on, which combines them.
#include "search/strategy.h"

enum {
    SMALL_STACKED_THREADS = 16,
    ANY_SIGNAL = 128
}; // From there up, a value picks among the handled signals.

static bool is_faultable(const struct event *event) {
    return !(event->flags & EVENT_SHUTDOWN);
}

static void queue_alone(struct searcher *searcher, struct choice choice, float cost) {
    searcher_note_chance(searcher, choice.kind << 16 | choice.thread);
    searcher_queue(searcher, (struct lead){.added = {choice}, .cost = cost});
}

static void learn_gc(struct searcher *searcher, const struct observation *observation) {
    if (is_baseline(observation))
        queue_alone(searcher, (struct choice){.kind = CHOICE_GC_AT_END}, -2);
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->flags & EVENT_COLLECTS ? searcher_event_cost(searcher, observation, i, 0) : -1;
        static const double by_generation[] = {0, 5, 1};
        for (uint16_t generation = 0;
             cost >= 0 && generation < (searcher_abilities(searcher)->free_threaded ? 1 : 3); generation++)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_GC, .value = generation},
                              cost + by_generation[generation]);
    }
}

static void learn_finalizer(struct searcher *searcher, const struct observation *observation) {
    for (uint16_t action = 0; is_baseline(observation) && action < FINALIZER_ACTION_COUNT; action++)
        queue_alone(searcher, (struct choice){.kind = CHOICE_FINALIZER_AT_END, .value = action}, -2);
    for (size_t i = observation->first_new;
         i < observation->event_count && !plan_find(&observation->base->plan, CHOICE_FINALIZER_AT_END) &&
         !plan_find(&observation->base->plan, CHOICE_FINALIZER);
         i++) {
        const struct event *event = &observation->events[i];
        double cost = event->flags & EVENT_COLLECTS ? searcher_event_cost(searcher, observation, i, 0) : -1;
        for (uint16_t action = 0; cost >= 0 && action < FINALIZER_OTHER_THREAD; action++)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_FINALIZER, .value = action}, cost + 1);
    }
}

static void learn_alloc(struct searcher *searcher, const struct observation *observation) {
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        bool allocates =
            event->kind == POINT_MALLOC || event->kind == POINT_PYMEM || event->kind == POINT_OBJECT;
        if (!allocates || !is_faultable(event) ||
            (searcher_has_focus(searcher) && !(event->flags & EVENT_FOCUS)))
            continue;
        double cost = searcher_event_cost(searcher, observation, i, 0);
        // CPython has its own crashes here, and they should not crowd out the user's.
        cost += cost < 0 || (event->flags & EVENT_EXTENSION) ? 0 : 2;
        if (cost >= 0)
            searcher_queue_at(searcher, observation, event, (struct choice){.kind = CHOICE_ALLOC}, cost);
        if (cost >= 0 && !observation->visits[i])
            searcher_queue_at(searcher, observation, event, (struct choice){.kind = CHOICE_ALLOC, .value = 1},
                              cost + 4);
    }
}

// Python's own handler only sets a flag, so a signal with a handler in C is the better one to send.
static uint16_t pick_native_signal(struct searcher *searcher, uint64_t signals) {
    for (uint64_t skipped = random_below(searcher->random, (uint64_t)__builtin_popcountll(signals)); skipped;
         skipped--)
        signals &= signals - 1;
    return (uint16_t)(signals ? (uint64_t)__builtin_ctzll(signals) + 1
                              : ANY_SIGNAL + random_below(searcher->random, 64));
}

// A handler written in C runs at once, so it can interrupt any instruction. One written in Python waits for
// the next check, and there may be several of those between two scheduling points.
static void queue_instructions(struct searcher *searcher, const struct observation *observation) {
    static const uint32_t visits[] = {1, 2, 5, 20};
    const struct channel *channel = observation->channel;
    for (uint32_t i = 0; i < channel->result.instruction_count && i < MAX_INSTRUCTIONS; i++) {
        const struct instruction *instruction = &channel->instructions[i];
        if (counter_add(&searcher->seen, hash_pair(instruction->pc.module, instruction->pc.offset)))
            continue;
        searcher_note_chance(searcher, instruction->pc.offset);
        bool is_interpreter = instruction->pc.module == searcher_abilities(searcher)->interpreter_module;
        double cost = instruction->flags & ACCESS_FOCUS ? -1
                      : is_interpreter                  ? 6
                      : searcher_has_focus(searcher)    ? 3
                                                        : 0;
        cost += channel->result.native_handler ? 0 : 3;
        for (size_t nth = 0; nth < (is_interpreter ? 1 : COUNT_OF(visits)); nth++) {
            struct choice choice = {CHOICE_SIGNAL, instruction->thread,
                                    pick_native_signal(searcher, channel->result.native_signals),
                                    .step = visits[nth], .pc = instruction->pc};
            searcher_queue(searcher, (struct lead){observation->base,
                                                   {choice},
                                                   (float)(cost + 2.0 * (double)nth),
                                                   .is_aimed = instruction->flags & ACCESS_AIMED});
        }
    }
}

static void learn_signal(struct searcher *searcher, const struct observation *observation) {
    const struct result *result = &observation->channel->result;
    if (result->handled_signals && searcher_abilities(searcher)->can_preempt && is_baseline(observation))
        searcher_queue(searcher, (struct lead){.mode = MODE_TRACE_INSTRUCTIONS,
                                               .cost = result->native_handler ? -9 : 6});
    // An unsafe call in a handler shows wherever the signal arrives, and by the last point it is installed.
    for (uint64_t left = is_baseline(observation) && observation->event_count ? result->native_signals : 0;
         left; left &= left - 1)
        searcher_queue_at(
            searcher, observation, &observation->events[observation->event_count - 1],
            (struct choice){.kind = CHOICE_SIGNAL, .value = (uint16_t)(__builtin_ctzll(left) + 1)}, -4);
    queue_instructions(searcher, observation);
    for (size_t i = observation->first_new; result->handled_signals && i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = (event->flags & EVENT_HANDLER) ? searcher_event_cost(searcher, observation, i, 0) : -1;
        for (uint64_t left = cost < 0 ? 0 : result->handled_signals; left; left &= left - 1)
            searcher_queue_at(
                searcher, observation, event,
                (struct choice){.kind = CHOICE_SIGNAL, .value = (uint16_t)(__builtin_ctzll(left) + 1)},
                cost + (event->kind == POINT_FREE));
    }
}

static void learn_stack(struct searcher *searcher, const struct observation *observation) {
    size_t queued = 0;
    for (uint16_t id = 0; is_baseline(observation) && id < observation->base->thread_count &&
                          id < MAX_COUNTED_THREADS && queued < SMALL_STACKED_THREADS;
         id++) {
        if (id && !observation->channel->result.thread_steps[id])
            continue;
        queued++;
        searcher_note_chance(searcher, id);
        // A larger stack may let bounded recursion pass that hides the unbounded kind.
        for (uint16_t doublings = 0; doublings < 4; doublings++) {
            struct lead lead = {.added = {{CHOICE_STACK, id, doublings}},
                                .cost = 2.0F * (float)doublings - 2};
            if (searcher_levers(searcher) & LEVER_BIT(LEVER_GC))
                lead.added[1].kind = CHOICE_GC_AT_END;
            searcher_queue(searcher, lead);
        }
    }
}

// Puts each other thread at each of its places when finalization starts, and then lets it run at each of the
// finalizing thread's.
static void learn_shutdown(struct searcher *searcher, const struct observation *observation) {
    const struct plan *plan = &observation->base->plan;
    if (is_baseline(observation)) {
        searcher_note_chance(searcher, 0);
        searcher_queue(searcher,
                       (struct lead){.added = {{.kind = CHOICE_SHUTDOWN}}, .cost = -2, .is_root = true});
    }
    if (!plan_find(plan, CHOICE_SHUTDOWN))
        return;
    uint32_t elsewhere = plan->choices.count > 1 ? observation->channel->applied[0].site : 0;
    for (size_t i = observation->first_new; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        bool is_late = event->flags & EVENT_SHUTDOWN, is_switch = event->kind <= POINT_GIL_TAKE;
        if (!(event->flags & EVENT_CONCURRENT) || (!is_late && (!event->thread || !is_switch)) ||
            (!is_switch && observation->visits[i]))
            continue;
        double cost = searcher_event_cost(searcher, observation, i, is_late && is_switch ? elsewhere : 0);
        if (cost >= 0)
            searcher_queue_at(searcher, observation, event,
                              (struct choice){.kind = CHOICE_PAUSE, .value = !is_late ? 0 : UINT16_MAX},
                              cost + (!is_switch                       ? 4
                                      : event->flags & EVENT_HOLDS_GIL ? 2
                                                                       : 0));
    }
}

const struct strategy strategy_gc = {"gc", LEVER_GC, 4, learn_gc, NULL};
const struct strategy strategy_finalizer = {"finalizer", LEVER_FINALIZER, 2, learn_finalizer, NULL};
const struct strategy strategy_alloc = {"alloc", LEVER_ALLOC, 3, learn_alloc, NULL};
const struct strategy strategy_signal = {"signal", LEVER_SIGNAL, 4, learn_signal, NULL};
const struct strategy strategy_stack = {"stack", LEVER_STACK, 4, learn_stack, NULL};
const struct strategy strategy_shutdown = {"shutdown", LEVER_SHUTDOWN, 4, learn_shutdown, NULL};
