#include "runtime/python/collector.h"

#include "runtime/python/module.h"
#include "runtime/record/play.h"

enum { OVERDUE = 1 << 24, MOST_GUESSES = 256, FREE_THREADED_BREAKER = 24, COLLECTION_SCHEDULED = 1 << 4 };

static struct {
    int32_t *thresholds[3]; // each with its count after it
    size_t head_size;
    ssize_t *survivors; // A full collection waits until a quarter as many new objects have grown old.
    ssize_t *guesses[MOST_GUESSES], guessed[MOST_GUESSES];
    size_t guess_count;

    int32_t middle_threshold; // to be put back, or 0
    struct event *undecided;  // an allocation that may yet turn out to be counted
    int32_t count_before;
    bool was_called; // in this run, by gc.collect()
} collector;

MODULE_FUNCTION(gc_learn_thresholds) {
    int first;
    if (!py.PyArg_ParseTuple(arguments, "in", &first, &collector.head_size))
        return NULL;
    for (int index = 0; py.has_known_layouts && index < STATE_REGIONS; index++) {
        struct region region = state_region(index);
        int32_t *word = (int32_t *)((uintptr_t)region.start & ~(uintptr_t)3),
                *end = word + region.size / 4 - 32;
        for (; region.size && word < end; word++)
            for (int stride = 2; *word == first && stride <= 16; stride++)
                if (word[stride] == first + 1 && word[2 * stride] == first + 2)
                    for (int generation = 0; generation < 3; generation++)
                        collector.thresholds[generation] = word + generation * stride;
    }
    runtime.channel->abilities.gc_trigger = collector.thresholds[0] != NULL;
    return NONE;
}

// Called after two full collections, with about how many objects survived each.
MODULE_FUNCTION(gc_learn_survivors) {
    enum { SLACK = 64 };
    ssize_t survivors;
    if (!py.PyArg_ParseTuple(arguments, "n", &survivors))
        return NULL;
    for (size_t i = 0; i < collector.guess_count; i++)
        if ((size_t)(*collector.guesses[i] - survivors + SLACK) < 2 * SLACK &&
            *collector.guesses[i] != collector.guessed[i])
            collector.survivors = collector.guesses[i];
    struct region region =
        py.version == 0x0306 ? state_region(0) : (struct region){(char *)collector.thresholds[0], 512};
    ssize_t *word = (ssize_t *)(((uintptr_t)region.start + 7) & ~(uintptr_t)7),
            *end = word + region.size / 8 - 1;
    for (bool is_first = !collector.guess_count;
         is_first && region.start && word < end && collector.guess_count < MOST_GUESSES; word++)
        if ((size_t)(*word - survivors + SLACK) < 2 * SLACK) {
            collector.guessed[collector.guess_count] = *word;
            collector.guesses[collector.guess_count++] = word;
        }
    return NONE;
}

// Only some allocations count towards a collection. The count tells which, by the time of the next call.
static void see_if_counted(struct thread *self) {
    if (collector.undecided && scheduler.gil_holder == self && !runtime.shutting_down &&
        collector.thresholds[0][1] > collector.count_before)
        collector.undecided->flags |= EVENT_COLLECTS;
    collector.undecided = NULL;
}
REGISTER(on_python_allocator_call, see_if_counted);

void collector_make_due(int generation, enum lever lever) {
    // Such code may count on when the next collection comes, or on how little time passes.
    if ((collector.was_called || scheduler.has_real_timer) && !IS_HOSTED)
        play_excuse(lever);
    for (int older = 1; older <= generation && !py.free_threaded; older++)
        collector.thresholds[older][1] = collector.thresholds[older][0] + 1;
    if (generation == OLDEST_GENERATION && collector.survivors && !py.free_threaded)
        *collector.survivors = 0;
    collector.thresholds[0][1] = OVERDUE;
    if (py.free_threaded) {
        // There a thread reports its allocations in batches, and waits for memory use to grow unless this is
        // 0.
        char *state = py.PyGILState_GetThisThreadState();
        if (*collector.thresholds[1])
            collector.middle_threshold = *collector.thresholds[1];
        *collector.thresholds[1] = 0;
        if (state)
            __atomic_fetch_or(&FIELD(uintptr_t, state, FREE_THREADED_BREAKER), COLLECTION_SCHEDULED,
                              __ATOMIC_RELAXED);
    }
}

void collector_on_allocation(struct thread *self) {
    if (!collector.thresholds[0] || runtime.shutting_down)
        return;
    if (py.free_threaded && self->last_event)
        self->last_event->flags |= EVENT_COLLECTS;
    RUN_HOOKS(on_object_allocation, self);
    collector.undecided = py.free_threaded ? NULL : self->last_event;
    collector.count_before = collector.thresholds[0][1];
}

// An entry of gc.callbacks: the collector calls it at the very places where it could call a finalizer.
MODULE_FUNCTION(gc_on_phase) {
    const char *phase;
    object *details;
    struct thread *self = scheduled_thread();
    if (!py.PyArg_ParseTuple(arguments, "sO", &phase, &details))
        return NULL;
    if (!self || !runtime.running || runtime.shutting_down)
        return NONE;
    bool starting = text_is(phase, "start");
    self->is_collecting = starting;
    if (collector.middle_threshold)
        *collector.thresholds[1] = collector.middle_threshold;
    collector.middle_threshold = 0;
    runtime.result->collections += starting;
    if (starting && collector.thresholds[0] && !py.free_threaded) {
        collector.was_called |= collector.thresholds[0][1] <= collector.thresholds[0][0];
        runtime_enter(self);
        object *generation = py.PyDict_GetItemString(details, "generation");
        RUN_HOOKS(check_collection, generation ? (int)py.PyLong_AsLong(generation) : 0);
        runtime_leave(self);
    }
    EACH_REGISTERED (act, act_on_collection)
        if (!(*act)(starting))
            return NULL;
    return NONE;
}

static void forget_calls(void) {
    collector.was_called = false;
}
REGISTER(on_run_begin, forget_calls);

// Each generation has its list's head just before its threshold.
const struct gc_node *gc_generation_head(int generation) {
    return (const void *)((const char *)collector.thresholds[generation] - collector.head_size);
}

// The low bits of a link hold flags.
static const struct gc_node *link_of(const struct gc_node *node, size_t which) {
    return (const void *)(FIELD(uintptr_t, node, which * sizeof(void *)) & ~(uintptr_t)3);
}

const struct gc_node *gc_node_next(const struct gc_node *node) {
    return link_of(node, 0);
}

const struct gc_node *gc_node_previous(const struct gc_node *node) {
    return link_of(node, 1);
}

const object *gc_node_object(const struct gc_node *node) {
    return (const void *)((const char *)node + collector.head_size);
}

size_t gc_head_size(void) {
    return collector.head_size;
}
