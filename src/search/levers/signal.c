// The `signal` lever. Sends each handled signal at each distinct call stack, and at each instruction that
// ran.
#include "search/strategy.h"

enum { ANY_SIGNAL = 128 }; // From here up, a value picks among the handled signals.
enum {
    LAST_POINT_COST =
        -4, // An unsafe call in a handler shows wherever the signal arrives, so one run finds it.
    FOCUS_COST = -1,
    OFF_FOCUS_COST = 3,
    INTERPRETER_COST = 6,    // It has many instructions, and they are interrupted every day.
    PYTHON_HANDLER_COST = 3, // Such a handler runs at the next check, whichever instruction was interrupted.
    PYTHON_TRACE_COST = 6,   // For the same reason, listing the instructions can wait if no handler is in C.
    LATER_VISIT_COST = 2,
    FREE_COST = 1, // A free is mostly followed by the same check as the allocation before it.
};

static struct choice lowest_signal(uint64_t signals) {
    return (struct choice){.kind = CHOICE_SIGNAL, .value = (uint16_t)(__builtin_ctzll(signals) + 1)};
}

// Python's own handler only sets a flag, so a signal with a handler in C is the better one to send.
static uint16_t pick_native_signal(struct searcher *searcher, uint64_t signals) {
    for (uint64_t skipped = random_below(searcher->random, (uint64_t)__builtin_popcountll(signals)); skipped;
         skipped--)
        signals &= signals - 1;
    return signals ? lowest_signal(signals).value
                   : (uint16_t)(ANY_SIGNAL + random_below(searcher->random, 64));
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
        double cost = instruction->flags & ACCESS_FOCUS ? FOCUS_COST
                      : is_interpreter                  ? INTERPRETER_COST
                      : searcher_has_focus(searcher)    ? OFF_FOCUS_COST
                                                        : 0;
        cost += channel->result.native_handler ? 0 : PYTHON_HANDLER_COST;
        for (size_t nth = 0; nth < (is_interpreter ? 1 : COUNT_OF(visits)); nth++) {
            struct choice choice = {CHOICE_SIGNAL, instruction->thread,
                                    pick_native_signal(searcher, channel->result.native_signals),
                                    .step = visits[nth], .pc = instruction->pc};
            searcher_queue(searcher, (struct lead){observation->base,
                                                   {choice},
                                                   (float)(cost + LATER_VISIT_COST * (double)nth),
                                                   .is_aimed = instruction->flags & ACCESS_AIMED});
        }
    }
}

static void queue_first_leads(struct searcher *searcher, const struct observation *baseline) {
    const struct result *result = &baseline->channel->result;
    if (result->handled_signals && searcher_abilities(searcher)->can_preempt)
        searcher_queue(searcher,
                       (struct lead){.mode = MODE_TRACE_INSTRUCTIONS,
                                     .cost = result->native_handler ? COST_URGENT : PYTHON_TRACE_COST});
    // By the last point every handler is installed.
    for (uint64_t left = baseline->event_count ? result->native_signals : 0; left; left &= left - 1)
        searcher_queue_at(searcher, baseline, &baseline->events[baseline->event_count - 1],
                          lowest_signal(left), LAST_POINT_COST);
}

static void learn(struct searcher *searcher, const struct observation *observation) {
    uint64_t handled = observation->channel->result.handled_signals;
    if (is_baseline(observation))
        queue_first_leads(searcher, observation);
    queue_instructions(searcher, observation);
    for (size_t i = observation->first_new; handled && i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        double cost = event->flags & EVENT_HANDLER ? searcher_event_cost(searcher, observation, i, 0) : -1;
        for (uint64_t left = cost < 0 ? 0 : handled; left; left &= left - 1)
            searcher_queue_at(searcher, observation, event, lowest_signal(left),
                              cost + (event->kind == POINT_FREE ? FREE_COST : 0));
    }
}

const struct strategy lever_strategy_signal = {"signal", LEVER_SIGNAL, 4, learn};
