// Finds the conflicts between threads in a log of their accesses. The processor's own code in arch/ writes
// the log. A trace only suggests where to stop a thread: no finding rests on a traced run.
#pragma once

#include "runtime/sched/sched.h"

// An instruction that touches memory.
struct traced_instruction {
    struct module_pc pc;
    uint8_t size, flags; // enum access_flag; a size of 0 marks a string instruction, logged as ranges
    bool compares;       // and swaps
};
// Room for MAX_TRACED_INSTRUCTIONS. Number 0 is not used.
extern struct traced_instruction *traced_instructions;

struct logged_access {
    uintptr_t address;
    uint32_t instruction;
    uint32_t expected; // by a compare-and-swap
};

// Returns false to leave the access out. It may add to `flags`.
DECLARE_HOOK(filter_access, bool,
             (const struct thread *self, const struct traced_instruction *instruction, uintptr_t address,
              unsigned *flags));

// False if the system refuses the memory.
bool conflicts_start(void);
// Both are for the thread that has the turn. A range belongs to its latest instruction, such as the call to
// memcpy.
void conflicts_add(struct thread *self, const struct logged_access *log, size_t count);
void conflicts_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write);
void conflicts_forget(uintptr_t start, size_t size);
void conflicts_publish(void);

// The block is being freed, which conflicts with every access to it.
void trace_note_write(const void *start, size_t size);
// The memory has a new owner, so what was done to it before conflicts with nothing.
void trace_note_fresh(const void *start, size_t size);
// Publishes the conflicts, and ends the trace if there is one.
void trace_finish(void);
// Memory for a trace's own tables, on huge pages where the system has them.
void *trace_reserve(size_t size);
