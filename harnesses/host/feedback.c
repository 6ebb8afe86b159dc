// Feedback beyond edges: which site followed which across a thread switch, and which fault struck which site.
#include "host.h"

#include "runtime/record/play.h"

// Few enough that novelty runs out, and the corpus stays small.
enum { SWITCH_COUNTERS = 1 << 12, FAULT_COUNTERS = 1 << 10, SKETCHES = 1 << 14, SEEN_SITES = 1 << 12 };

__attribute__((used, section("__libfuzzer_extra_counters"), aligned(64))) static struct {
    uint8_t switches[SWITCH_COUNTERS], faults[FAULT_COUNTERS];
} counters;

static struct {
    struct sketch latest, *table;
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

static void count_faults(void) {
    for (uint32_t i = 0; i < runtime.result->applied_count; i++) {
        const struct applied *applied = &runtime.channel->applied[i];
        const struct choice *choice = &play_tape()->choices[applied->index];
        uint64_t where =
            choice->kind == CHOICE_STACK ? choice->thread * 4u + choice->value % 4 : applied->site;
        if (choice_lever(choice->kind) != LEVER_SCHEDULE)
            counters.faults[hash_pair(choice->kind, where) % FAULT_COUNTERS] = 1;
    }
}

// Reservoir sampling twice over: each site has the same chance, however often it was visited.
static void draw_sketch(struct sketch *sketch, const struct event *events, uint32_t count) {
    struct random random = {hash_pair(progress.input, progress.runs)};
    uint16_t owners[SKETCH_EVENTS];
    uint32_t distinct = 0;
    for (const struct event *event = events; event < events + count; event++) {
        uint16_t index = (uint16_t)((event->site + event->thread) % SEEN_SITES);
        __typeof__(&memory.sites[0]) site = &memory.sites[index];
        if (event->thread > UINT8_MAX)
            continue;
        if (site->run != (uint32_t)progress.runs) {
            uint64_t slot = distinct < SKETCH_EVENTS ? distinct : random_below(&random, distinct + 1);
            distinct++;
            site->run = (uint32_t)progress.runs;
            site->visits = 0;
            site->slot = slot < SKETCH_EVENTS ? (uint16_t)slot : SKETCH_EVENTS;
            if (slot < SKETCH_EVENTS)
                owners[slot] = index;
        }
        if (site->slot < SKETCH_EVENTS && owners[site->slot] == index &&
            random_one_in(&random, ++site->visits))
            sketch->events[site->slot] =
                (struct sketch_event){event->step, event->flags, (uint8_t)event->thread, event->kind};
    }
    sketch->count = distinct < SKETCH_EVENTS ? (uint16_t)distinct : SKETCH_EVENTS;
}

static struct sketch *place_of(uint64_t input) {
    if (!memory.table)
        memory.table = reserve_pages(SKETCHES * sizeof *memory.table);
    return &memory.table[input % SKETCHES];
}

void feedback_after_run(void) {
    const struct event *events = runtime.channel->events;
    count_switches(events, runtime.result->event_count);
    count_faults();
    memory.latest = (struct sketch){.input = progress.input,
                                    .collects = runtime.channel->abilities.gc_trigger,
                                    .threads = (uint16_t)runtime.result->thread_count};
    draw_sketch(&memory.latest, events, runtime.result->event_count);
    struct sketch *place = place_of(progress.input);
    if (!place->is_kept)
        *place = memory.latest;
}

const struct sketch *feedback_sketch(uint64_t input) {
    struct sketch *place = place_of(input);
    if (input == memory.latest.input || place->input != input)
        return &memory.latest;
    place->is_kept = true;
    return place;
}
