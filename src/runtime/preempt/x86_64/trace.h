// Between the code cache, which logs accesses, and the analysis, which finds conflicts in the log.
#pragma once

#include "runtime/sched/sched.h"

enum { MOST_SITES = 1 << 20, TRACED_THREADS = 1024 };

// An instruction that touches memory.
struct site {
    struct module_pc pc;
    uint8_t size, flags; // enum access_flag; a size of 0 marks a string instruction, logged as ranges
    bool compares;       // and swaps
};
extern struct site *trace_sites;

struct logged {
    uintptr_t address;
    uint32_t site;
    uint32_t expected; // by a compare-and-swap
};

void trace_begin(void);
// False if the system refuses the memory.
bool cache_start(void);
bool conflicts_start(void);
// Both are for the thread that has the turn. A range belongs to its latest site, such as the call to memcpy.
void conflicts_add(struct thread *self, const struct logged *log, size_t count);
void conflicts_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write);
void conflicts_forget(uintptr_t start, size_t size);
void conflicts_publish(void);

// Memory for the trace's own tables, on huge pages where the system has them.
void *trace_reserve(size_t size);

// In gate.S. cache_enter() returns into the cache; cache_gate calls cache_on_gate with all registers saved.
void cache_enter(void);
void cache_gate(void);
void cache_log(void);
// Does trace_drain() natively, also when called from the cache.
void trace_drain_natively(void);
void trace_drain(void);
