// Feedback beyond edges: which site followed which across a thread switch, and which fault struck which site.
#include "host.h"

#include "runtime/record/play.h"

// Few enough that novelty runs out, and the corpus stays small.
enum {
    SWITCH_COUNTERS = 1 << 12,
    FAULT_COUNTERS = 1 << 10,
    SITE_COUNTERS = 1 << 14,
    SAMPLES = 1 << 14,
    SEEN_SITES = 1 << 12
};

__attribute__((used, section("__libfuzzer_extra_counters"), aligned(64))) static struct {
    uint8_t switches[SWITCH_COUNTERS], faults[FAULT_COUNTERS], sites[SITE_COUNTERS];
} counters;

static struct {
    struct run_sample latest, *table;
    struct {
        uint32_t run;
        uint16_t visits, slot;
    } sites[SEEN_SITES];
} memory;

static void count_switches(const struct event *events, uint32_t count) {
    for (uint32_t i = 1; i < count; i++)
        if (events[i].thread != events[i - 1].thread)
            counters.switches[hash_pair(events[i - 1].site, events[i].site) % SWITCH_COUNTERS] = 1;
}

// A site stands for a Python line too, so sites show which branches Python code took.
static void count_sites(const struct event *events, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        counters.sites[events[i].site % SITE_COUNTERS] = 1;
}

static void count_faults(void) {
    for (uint32_t i = 0; i < runtime.result->applied_count; i++) {
        const struct applied *applied = &runtime.channel->applied[i];
        const struct choice *choice = &play_tape()->choices[applied->index];
        uint64_t where =
            choice_has_step(choice) ? applied->site : hash_pair(choice->thread, choice_value(choice));
        if (choice_lever(choice->kind) != LEVER_SCHEDULE)
            counters.faults[hash_pair(choice->kind, where) % FAULT_COUNTERS] = 1;
    }
}

// Reservoir sampling twice over: each site has the same chance, however often it was visited.
static void draw_sample(struct run_sample *sample, const struct event *events, uint32_t count) {
    struct random random = {hash_pair(progress.input, progress.runs)};
    uint16_t owners[SAMPLE_EVENTS];
    uint32_t distinct = 0;
    for (const struct event *event = events; event < events + count; event++) {
        uint16_t index = (uint16_t)((event->site + event->thread) % SEEN_SITES);
        __typeof__(&memory.sites[0]) site = &memory.sites[index];
        if (site->run != (uint32_t)progress.runs) {
            uint64_t slot = distinct < SAMPLE_EVENTS ? distinct : random_below(&random, distinct + 1);
            distinct++;
            site->run = (uint32_t)progress.runs;
            site->visits = 0;
            site->slot = slot < SAMPLE_EVENTS ? (uint16_t)slot : SAMPLE_EVENTS;
            if (slot < SAMPLE_EVENTS)
                owners[slot] = index;
        }
        if (site->slot < SAMPLE_EVENTS && owners[site->slot] == index &&
            random_one_in(&random, ++site->visits))
            sample->events[site->slot] = *event;
    }
    sample->count = distinct < SAMPLE_EVENTS ? distinct : SAMPLE_EVENTS;
}

static struct run_sample *place_of(uint64_t input) {
    if (!memory.table)
        memory.table = reserve_pages(SAMPLES * sizeof *memory.table);
    return &memory.table[input % SAMPLES];
}

void feedback_after_run(void) {
    const struct event *events = runtime.channel->events;
    count_switches(events, runtime.result->event_count);
    count_faults();
    if (progress.has_no_edges && !runtime.result->applied_count) // Faults make new sites of their own.
        count_sites(events, runtime.result->event_count);
    memory.latest = (struct run_sample){.input = progress.input,
                                        .data_used = runtime.result->data_used,
                                        .thread_count = runtime.result->thread_count};
    draw_sample(&memory.latest, events, runtime.result->event_count);
    struct run_sample *place = place_of(progress.input);
    if (!place->is_kept)
        *place = memory.latest;
}

const struct run_sample *feedback_sample(uint64_t input) {
    struct run_sample *place = place_of(input);
    if (input == memory.latest.input || place->input != input)
        return &memory.latest;
    place->is_kept = true;
    return place;
}
