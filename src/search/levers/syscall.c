// The `syscall` lever. Tries each fault that a call can have, once at each distinct call stack.
#include "search/strategy.h"

static void learn(struct searcher *searcher, const struct observation *observation) {
    static const unsigned needs[SYSCALL_FAULT_COUNT] = {[SYSCALL_FAILS] = EVENT_MAY_FAIL,
                                                        [SYSCALL_FALLS_SHORT] = EVENT_MAY_FALL_SHORT,
                                                        [SYSCALL_INTERRUPTED] = EVENT_BLOCKS | EVENT_HANDLER};
    for (size_t i = observation->first_new; i < observation->event_count; i++)
        for (uint16_t fault = 0; fault < (uint16_t)SYSCALL_FAULT_COUNT; fault++) {
            const struct event *event = &observation->events[i];
            double cost = (event->flags & needs[fault]) == needs[fault]
                              ? searcher_event_cost(searcher, observation, i, fault)
                              : -1;
            if (cost >= 0)
                searcher_queue_at(searcher, observation, event,
                                  (struct choice){.kind = CHOICE_SYSCALL, .value = fault}, cost);
        }
}

// The user has asked for it by name.
const struct strategy lever_strategy_syscall = {"syscall", LEVER_SYSCALL, 12, learn};
