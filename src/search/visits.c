#include "search/visits.h"

#include <math.h>

enum {
    RARE_SHARE = 4, // A place is rare if at most one thread in this many reaches it.
    // A run of fewer steps is traced whole.
    LONG_RUN = 1 << 15,
    // A thread repeats itself once it has been at a site this often.
    REPEATS = 8,
    // Of such a stretch the start is traced, to see what the loop shares, and the end, to see what follows
    // it.
    TRACED_START = 2048,
    TRACED_END = 512,
    SHORTEST_SKIP = 2048,
};

double rarity_of(unsigned crowd, unsigned threads) {
    double all = fmin(threads, LARGEST_CROWD);
    return crowd && crowd * RARE_SHARE <= all ? log2(all / crowd) : 0;
}

// Its keys differ from those by which visits are counted.
static uint64_t path_of(const struct event *event) {
    return hash_pair(event->site, event->callers);
}

// The first thread is left out, since nearly all that it does is its own. Returns how many others there are.
static unsigned count_crowds(struct visits *visits, const struct event *events, size_t count) {
    unsigned threads = 0;
    for (const struct event *event = events; event < events + count; event++) {
        if (!event->thread || counter_add(&visits->counts, hash_pair(path_of(event), event->thread)))
            continue;
        counter_add(&visits->counts, path_of(event));
        threads += !counter_add(&visits->counts, event->thread);
    }
    return threads;
}

// While one thread imports and the others stay as they are, its points differ little for them.
static bool continues_import(const struct event *previous, const struct event *event) {
    return (event->flags & EVENT_IMPORT) && previous->thread == event->thread &&
           previous->runnable == event->runnable;
}

// `new_sites` counts those that the thread has reached so far.
static bool is_new_round(struct visits *visits, const struct event *event, uint32_t *new_sites) {
    uint64_t key = hash_pair(event->site, ~(uint64_t)event->thread);
    bool is_new = !counter_add(&visits->counts, key);
    *new_sites += is_new;
    return !counter_add(&visits->counts, hash_pair(key, *new_sites)) && !is_new;
}

const struct event_rank *visits_rank(struct visits *visits, const struct event *events, size_t count) {
    counter_clear(&visits->counts);
    visits->ranks.count = 0;
    uint32_t new_sites[MAX_COUNTED_THREADS] = {0};
    bool has_crowd = false;
    for (size_t i = 0; i < count; i++)
        has_crowd |= events[i].thread >= RARE_SHARE;
    unsigned threads = has_crowd ? count_crowds(visits, events, count) : 0;
    for (const struct event *event = events; event < events + count; event++) {
        struct event_rank rank = {event->site};
        if (threads && event->thread)
            rank.rarity = (float)rarity_of(counter_get(&visits->counts, path_of(event)), threads);
        if (rank.rarity > 0) // A common helper is a place of its own under a rare caller.
            rank.place = (uint32_t)path_of(event);
        // With other threads ready a site is as good as new, however long its thread has looped there.
        rank.visit =
            (uint16_t)counter_add(&visits->counts, (uint64_t)rank.place << 32 | 1u << 24 |
                                                       (uint32_t)event->runnable << 16 | event->thread);
        if (event->thread && event->thread < MAX_COUNTED_THREADS)
            rank.is_new_round = is_new_round(visits, event, &new_sites[event->thread]);
        if (event > events && continues_import(event - 1, event))
            rank.import_age = visits->ranks.items[visits->ranks.count - 1].import_age + 1;
        VEC_PUSH(&visits->ranks, rank);
    }
    return visits->ranks.items;
}

void visits_free(struct visits *visits) {
    counter_free(&visits->counts);
    VEC_FREE(&visits->ranks);
}

static uint32_t length_of(const struct skip *skip) {
    return skip->to - skip->from;
}

// The longest are kept.
static void add_skip(struct trace_request *request, uint32_t thread, uint32_t from, uint32_t to) {
    if (to < from || to - from < TRACED_START + SHORTEST_SKIP + TRACED_END)
        return;
    struct skip skip = {thread, from + TRACED_START, to - TRACED_END}, *shortest = request->skips;
    if (request->skip_count < COUNT_OF(request->skips)) {
        request->skips[request->skip_count++] = skip;
        return;
    }
    for (struct skip *each = request->skips; each < request->skips + request->skip_count; each++)
        shortest = length_of(each) < length_of(shortest) ? each : shortest;
    if (length_of(&skip) > length_of(shortest))
        *shortest = skip;
}

struct trace_request visits_find_skips(const struct observation *observation) {
    const struct result *result = &observation->channel->result;
    struct trace_request request = {0};
    if (result->steps < LONG_RUN)
        return request;
    uint32_t last_new[MAX_COUNTED_THREADS] = {0};
    for (size_t i = 0; i < observation->event_count; i++) {
        const struct event *event = &observation->events[i];
        if (event->thread >= MAX_COUNTED_THREADS || observation->ranks[i].visit >= REPEATS)
            continue;
        add_skip(&request, event->thread, last_new[event->thread], event->step);
        last_new[event->thread] = event->step;
    }
    for (uint32_t thread = 0; thread < MAX_COUNTED_THREADS; thread++)
        add_skip(&request, thread, last_new[thread], result->thread_steps[thread]);
    return request;
}
