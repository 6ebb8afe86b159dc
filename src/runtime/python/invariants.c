// The collector's invariants, checked as each collection starts. Debug builds of CPython assert the same.
#include "runtime/heap/heap.h"
#include "runtime/oracles/failure.h"
#include "runtime/oracles/unwind.h"
#include "runtime/python/api.h"

#include <sys/mman.h>

enum { DEALLOC_SLOT = 48, TRAVERSE_SLOT = 184, BASE_SLOT = 256, MOST_OBJECTS = 1 << 20 };

struct tally {
    object *instance;
    ssize_t references;
};

struct survey {
    const char *young;
    size_t stride, head_size, count, capacity;
    int generations;
    struct tally *tallies;
    const object *holder;
};

static const char *neighbour(const char *node, int which) {
    return (const char *)(FIELD(uintptr_t, node, which * sizeof(void *)) & ~(uintptr_t)3);
}

#define EACH_NODE(node, survey)                                                                       \
    for (const char *head = (survey)->young;                                                          \
         head < (survey)->young + (survey)->generations * (survey)->stride; head += (survey)->stride) \
        for (const char *(node) = neighbour(head, 0); (node) != head; (node) = neighbour(node, 0))

static ssize_t references_of(const object *instance) {
    return py.version >= 0x030E ? FIELD(uint32_t, instance, 0) : FIELD(ssize_t, instance, 0);
}

// The function that an extension put in this slot of the type or of a base, or 0.
static uintptr_t extension_slot(const object *type, size_t slot) {
    for (; type; type = FIELD(object *, type, BASE_SLOT)) {
        uintptr_t function = FIELD(uintptr_t, type, slot);
        if (function && (function < py.module->start || function >= py.module->end))
            return function;
    }
    return 0;
}

static _Noreturn void report_dying(const object *instance) {
    uintptr_t dealloc = extension_slot(type_of(instance), DEALLOC_SLOT);
    if (dealloc)
        failure_blame(dealloc);
    failure_here(KIND_GC_FREED_WHILE_TRACKED,
                 "a %s with no references left is still tracked by the collector", type_name_of(instance));
}

static void check_lists(void *argument) {
    struct survey *survey = argument;
    EACH_NODE (node, survey) {
        const object *instance = (const object *)(node + survey->head_size);
        if (heap_blame_freed(node) || heap_blame_freed(neighbour(node, 0)))
            failure_here(KIND_GC_FREED_WHILE_TRACKED,
                         "an object was freed while the collector still tracked it");
        if (neighbour(neighbour(node, 0), 1) != node || neighbour(neighbour(node, 1), 0) != node)
            failure_here(
                KIND_GC_LIST_CORRUPT,
                "the collector's list of objects is broken: one was tracked twice, or freed while tracked");
        if (references_of(instance) <= 0)
            report_dying(instance);
        survey->count++;
    }
}

static struct tally *tally_of(const struct survey *survey, const object *instance) {
    size_t at = hash_word((uintptr_t)instance) % survey->capacity;
    while (survey->tallies[at].instance && survey->tallies[at].instance != instance)
        at = (at + 1) % survey->capacity;
    return &survey->tallies[at];
}

static int count_reference(object *instance, void *argument) {
    struct survey *survey = argument;
    struct tally *tally = tally_of(survey, instance);
    if (!instance)
        return 0;
    if (!tally->instance && survey->count * 2 < survey->capacity) {
        tally->instance = instance;
        survey->count++;
    }
    if (tally->instance && ++tally->references > references_of(instance))
        failure_here(KIND_GC_TRAVERSE_OVERCOUNT,
                     "tp_traverse of %s reports more references to a %s than exist",
                     type_name_of(survey->holder), type_name_of(instance));
    return 0;
}

typedef int traverse_function(const object *, int (*)(object *, void *), void *);

// CPython's own types are trusted, which keeps this cheap. Its frames also report references that they only
// borrow.
static void check_traversals(struct survey *survey) {
    survey->capacity = 4 * (survey->count < MOST_OBJECTS ? survey->count : MOST_OBJECTS) + 1021;
    survey->count = 0;
    EACH_NODE (node, survey) {
        survey->holder = (const object *)(node + survey->head_size);
        if (!extension_slot(type_of(survey->holder), TRAVERSE_SLOT))
            continue;
        if (!survey->tallies &&
            !(survey->tallies = reserve_pages(survey->capacity * sizeof *survey->tallies)))
            return;
        FIELD(traverse_function *, type_of(survey->holder), TRAVERSE_SLOT)(survey->holder, count_reference,
                                                                           survey);
    }
    if (survey->tallies)
        SYS(munmap, survey->tallies, survey->capacity * sizeof *survey->tallies);
}

void gc_check_invariants(const char *young, size_t stride, int generation, size_t head_size) {
    struct survey survey = {
        .young = young, .stride = stride, .head_size = head_size, .generations = generation + 1};
    if (!guarded(check_lists, &survey))
        failure_here(KIND_GC_LIST_CORRUPT,
                     "the collector's list of objects leads into freed memory: one was freed while tracked");
    check_traversals(&survey);
}
