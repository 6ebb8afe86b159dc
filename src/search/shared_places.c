#include "search/shared_places.h"

#include "util/random.h"

static uint32_t place_of(const struct event *event) {
    return event->call_path ? event->call_path : event->site;
}

static const struct event *event_of(const struct choice *choice, const struct channel *channel) {
    for (uint32_t i = 0; choice_has_step(choice) && i < channel_event_count(channel); i++)
        if (channel->events[i].thread == choice->thread && channel->events[i].step == choice->step)
            return &channel->events[i];
    return NULL;
}

void place_filter_observe(struct place_filter *filter, const struct plan *plan, const struct channel *channel,
                          bool failed) {
    enum { SHORT_TAPE = 4 }; // A random schedule's many choices say nothing about any one place.
    for (size_t i = 0; filter->shared && i < plan->choices.count && plan->choices.count <= SHORT_TAPE; i++) {
        const struct choice *choice = &plan->choices.items[i];
        const struct event *event = event_of(choice, channel);
        if (!event)
            continue;
        uint64_t key = hash_pair(place_of(event), choice_lever(choice->kind));
        if (!counter_add(&filter->shared->tried, key))
            counter_add(&filter->own, key);
        if (failed)
            counter_add(&filter->shared->failing, place_of(event));
    }
}

// With another thread about, what happens at a place depends on that thread too.
bool place_filter_skips(const struct place_filter *filter, const struct event *event, enum lever lever) {
    uint64_t key = hash_pair(place_of(event), lever);
    return filter->shared && !(event->flags & EVENT_CONCURRENT) && counter_get(&filter->shared->tried, key) &&
           !counter_get(&filter->own, key) && !counter_get(&filter->shared->failing, place_of(event));
}
