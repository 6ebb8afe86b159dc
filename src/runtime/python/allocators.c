// Hooks on PyMem_Malloc and PyObject_Malloc. The raw domain needs none: it calls malloc.
#include "runtime/heap/allocator.h"
#include "runtime/python/api.h"
#include "runtime/python/collector.h"
#include "runtime/python/mimalloc.h"
#include "runtime/sched/clock.h"
#include "runtime/trace/trace.h"

#include <stdlib.h>

enum { DOMAIN_MEM = 1, DOMAIN_OBJECT = 2 };

static struct domain {
    struct allocator inner;
    enum point_kind kind;
    const char *function;
} domains[] = {[DOMAIN_MEM] = {.kind = POINT_PYMEM, .function = "PyMem_Malloc"},
               [DOMAIN_OBJECT] = {.kind = POINT_OBJECT, .function = "PyObject_Malloc"}};

// The boot code takes the variable out of the environment again.
void allocators_choose(void) {
    const char *chosen = getenv("PYTHONMALLOC");
    if (chosen && *chosen)
        return;
    // Free-threaded builds must keep mimalloc, so there CPython's debug hooks do the poisoning.
    setenv("PYTHONMALLOC", py.free_threaded ? "debug" : "malloc", 1);
    setenv("JOSTLE_CHOSE_ALLOCATOR", "1", 1);
}

// The thread, if this call is to be a point.
static struct thread *enter(const struct domain *domain) {
    struct thread *self = scheduled_thread();
    if (!self || self->allocating)
        return NULL;
    RUN_HOOKS(on_allocator_call, self, domain->function);
    RUN_HOOKS(on_python_allocator_call, self);
    return self;
}

static bool begin_allocation(struct thread *self, const struct domain *domain, uintptr_t caller) {
    if (!self)
        return true;
    if (!allocation_point(self, domain->kind, caller))
        return false;
    if (domain->kind == POINT_OBJECT)
        collector_on_allocation(self);
    self->allocating = true;
    return true;
}

static void *end_allocation(struct thread *self, void *block, size_t size) {
    if (py.free_threaded)
        clock_note_allocation(size);
    if (self && runtime.tracing)
        trace_note_fresh(block, block ? size : 0);
    if (self)
        self->allocating = self->freeing = false;
    return allocator_observed(block, size);
}

static void *hooked_malloc(void *context, size_t size) {
    const struct domain *domain = context;
    struct thread *self = enter(domain);
    return begin_allocation(self, domain, CALLER)
               ? end_allocation(self, domain->inner.malloc(domain->inner.context, size), size)
               : NULL;
}

static void *hooked_calloc(void *context, size_t count, size_t size) {
    const struct domain *domain = context;
    struct thread *self = enter(domain);
    return begin_allocation(self, domain, CALLER)
               ? end_allocation(self, domain->inner.calloc(domain->inner.context, count, size), count * size)
               : NULL;
}

static void *hooked_realloc(void *context, void *block, size_t size) {
    const struct domain *domain = context;
    struct thread *self = enter(domain);
    if (!begin_allocation(self, domain, CALLER))
        return NULL;
    if (self)
        self->freeing = true;
    void *resized = domain->inner.realloc(domain->inner.context, block, size);
    return end_allocation(self, resized, resized == block ? 0 : size);
}

static void hooked_free(void *context, void *block) {
    const struct domain *domain = context;
    struct thread *self = block ? enter(domain) : NULL;
    if (self) {
        sched_point(self, POINT_FREE, CALLER);
        self->allocating = self->freeing = true;
    }
    domain->inner.free(domain->inner.context, block);
    end_allocation(self, NULL, 0);
}

void allocators_hook(void) {
    free_lists_learn();
    for (int index = DOMAIN_MEM; index <= DOMAIN_OBJECT; index++) {
        py.PyMem_GetAllocator(index, &domains[index].inner);
        mimalloc_check(&domains[index].inner, index == DOMAIN_OBJECT);
        py.PyMem_SetAllocator(index, &(struct allocator){&domains[index], hooked_malloc, hooked_calloc,
                                                         hooked_realloc, hooked_free});
    }
}
