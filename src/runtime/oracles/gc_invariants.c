// The collector's invariants, checked as each collection starts. Debug builds of CPython assert the same.
#include "runtime/base/unwind.h"
#include "runtime/heap/heap.h"
#include "runtime/python/collector.h"
#include "runtime/python/objects.h"
#include "runtime/record/failure.h"

#include <sys/mman.h>

// How many references to an object the tp_traverse functions have reported.
struct visit_count {
    object *instance;
    ssize_t references;
};

struct survey {
    int generation; // the oldest that is being collected
    size_t count, capacity;
    struct visit_count *counts;
    const object *holder;
};

#define EACH_NODE(node, survey)                                                                  \
    for (int age = 0; age <= (survey)->generation; age++)                                        \
        for (const struct gc_node *head = gc_generation_head(age), *(node) = gc_node_next(head); \
             (node) != head; (node) = gc_node_next(node))

static _Noreturn void report_dying(const object *instance) {
    uintptr_t dealloc = extension_slot(type_of(instance), SLOT_DEALLOC);
    if (dealloc)
        failure_blame(dealloc);
    failure_here(KIND_GC_FREED_WHILE_TRACKED,
                 "a %s with no references left is still tracked by the collector", type_name_of(instance));
}

static void check_lists(void *argument) {
    struct survey *survey = argument;
    EACH_NODE (node, survey) {
        const object *instance = gc_node_object(node);
        if (heap_blame_freed(node) || heap_blame_freed(gc_node_next(node)))
            failure_here(KIND_GC_FREED_WHILE_TRACKED,
                         "an object was freed while the collector still tracked it");
        if (gc_node_previous(gc_node_next(node)) != node || gc_node_next(gc_node_previous(node)) != node)
            failure_here(
                KIND_GC_LIST_CORRUPT,
                "the collector's list of objects is broken: one was tracked twice, or freed while tracked");
        if (references_of(instance) <= 0)
            report_dying(instance);
        survey->count++;
    }
}

static struct visit_count *count_of(const struct survey *survey, const object *instance) {
    size_t at = hash_word((uintptr_t)instance) % survey->capacity;
    while (survey->counts[at].instance && survey->counts[at].instance != instance)
        at = (at + 1) % survey->capacity;
    return &survey->counts[at];
}

static int count_reference(object *instance, void *argument) {
    struct survey *survey = argument;
    struct visit_count *visits = count_of(survey, instance);
    if (!instance)
        return 0;
    if (!visits->instance && survey->count * 2 < survey->capacity) {
        visits->instance = instance;
        survey->count++;
    }
    count_loss(LIMIT_TRAVERSED_OBJECTS, !visits->instance);
    if (visits->instance && ++visits->references > references_of(instance))
        failure_here(KIND_GC_TRAVERSE_OVERCOUNT,
                     "tp_traverse of %s reports more references to a %s than exist",
                     type_name_of(survey->holder), type_name_of(instance));
    return 0;
}

typedef int traverse_function(const object *, int (*)(object *, void *), void *);

// CPython's own types are trusted, which keeps this cheap. Its frames also report references that they only
// borrow.
static void check_traversals(struct survey *survey) {
    survey->capacity =
        4 * (survey->count < MAX_TRAVERSED_OBJECTS ? survey->count : MAX_TRAVERSED_OBJECTS) + 1021;
    survey->count = 0;
    EACH_NODE (node, survey) {
        survey->holder = gc_node_object(node);
        if (!extension_slot(type_of(survey->holder), SLOT_TRAVERSE))
            continue;
        if (!survey->counts && !(survey->counts = reserve_pages(survey->capacity * sizeof *survey->counts)))
            return;
        ((traverse_function *)type_slot(type_of(survey->holder), SLOT_TRAVERSE))(survey->holder,
                                                                                 count_reference, survey);
    }
    if (survey->counts)
        SYS(munmap, survey->counts, survey->capacity * sizeof *survey->counts);
}

static void check(int generation) {
    struct survey survey = {.generation = generation};
    if (!guarded(check_lists, &survey))
        failure_here(KIND_GC_LIST_CORRUPT,
                     "the collector's list of objects leads into freed memory: one was freed while tracked");
    check_traversals(&survey);
}
REGISTER(check_collection, check);
