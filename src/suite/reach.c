#include "suite/reach.h"

enum {
    RUNS_PER_CALL_PATH = 3, // a collection, a finalizer, and a lasting or second failure
    // Threads can race in code that has no scheduling point, so a test with threads always adds something.
    RUNS_FOR_NEW_THREADS = 400,
    RUNS_FOR_KNOWN_THREADS = 50,
    RUNS_FOR_NEW_SITES = 2 * LEAST_TEST_RUNS, // Its own objects and Python code may still matter.
    STEPS_PER_FORK = 20000, // A fork and the test's set-up take about as long as this many steps.
};

// Large inputs reach no new code, but may be what overflows a small stack or makes a table grow.
static bool is_milestone(uint32_t visits) {
    return visits == 512 || visits == 4096;
}

void reach_read(struct reach *reach, const struct channel *channel, double seconds) {
    const struct result *result = &channel->result;
    struct counter sites = {0}, call_paths = {0};
    *reach = (struct reach){.has_failed = !result->returned,
                            .draws_data = result->data_used,
                            .steps = result->steps,
                            .seconds = seconds};
    for (uint32_t i = 0; i < channel_event_count(channel); i++) {
        const struct event *event = &channel->events[i];
        reach->has_threads |= event->thread != 0;
        uint32_t visits = counter_add(&sites, event->site);
        if (!visits)
            VEC_PUSH(&reach->sites, event->site);
        if (is_milestone(visits) && (event->flags & EVENT_FOCUS))
            VEC_PUSH(&reach->call_paths, event->site + visits);
        if (event->call_path && (event->flags & EVENT_ALLOCATES) &&
            !counter_add(&call_paths, event->call_path))
            VEC_PUSH(&reach->call_paths, event->call_path);
    }
    counter_free(&sites);
    counter_free(&call_paths);
}

void reach_free(struct reach *reach) {
    VEC_FREE(&reach->call_paths);
    VEC_FREE(&reach->sites);
}

static size_t cover(const struct keys *keys, const struct counter *earlier, struct counter *covered) {
    size_t count = 0;
    VEC_EACH (key, keys)
        count += !counter_get(earlier, *key) && !counter_add(covered, *key);
    return count;
}

struct novelty reach_cover(const struct reach *reach, const struct counter *earlier, struct counter *covered,
                           const struct counter *failing) {
    struct novelty novelty = {.call_paths = cover(&reach->call_paths, earlier, covered),
                              .sites = cover(&reach->sites, earlier, covered)};
    VEC_EACH (call_path, &reach->call_paths)
        novelty.failing_paths += counter_get(failing, *call_path) > 0;
    return novelty;
}

bool reach_is_promising(const struct reach *reach, struct novelty novelty) {
    return reach->has_threads || reach->draws_data || reach->has_failed || novelty.call_paths ||
           novelty.failing_paths;
}

long reach_allocation_runs(struct novelty novelty) {
    long paths = (long)(novelty.call_paths + novelty.failing_paths);
    return paths ? 2 + paths + paths / 4
                 : 0; // The empty tape comes first, and the search's order is not exact.
}

long reach_runs_wanted(const struct reach *reach, struct novelty novelty) {
    if (!reach_is_promising(reach, novelty))
        return novelty.sites ? RUNS_FOR_NEW_SITES : 0;
    long for_threads = !reach->has_threads ? 0
                       : novelty.sites     ? RUNS_FOR_NEW_THREADS
                                           : RUNS_FOR_KNOWN_THREADS;
    return LEAST_TEST_RUNS + for_threads +
           RUNS_PER_CALL_PATH * (long)(novelty.call_paths + novelty.failing_paths);
}

double reach_yield(const struct reach *reach) {
    return (double)reach->call_paths.count / (1 + (double)reach->steps / STEPS_PER_FORK);
}
