// Finds the conflicts between threads in a log of their accesses. The processor's own code in arch/ writes
// the log. A trace only suggests where to stop a thread: no finding rests on a traced run.
//
//     trace.c      which stretches of a run are traced; it uses routine.c
//     accesses.c   from the log to accesses: visits, libc's work and hot loops
//     history.c    the earlier accesses that a new one could overtake; it uses shadow.c and order.c
//     publish.c    what the search is told; it uses lock_sets.c and crowds.c
#pragma once

#include "runtime/sched/sched.h"

// An instruction that touches memory.
struct traced_instruction {
    struct module_pc pc;
    uint8_t size, flags; // enum access_flag; a size of 0 marks a string instruction, logged as ranges
    bool compares : 1;   // and swaps
    bool branches : 1;   // through memory, as a call into another binary does
    bool in_libc : 1;
    uint8_t crowd; // how many threads have run it, up to LARGEST_CROWD
};
// Room for MAX_TRACED_INSTRUCTIONS. Number 0 is not used.
extern struct traced_instruction *traced_instructions;

struct logged_access {
    uintptr_t address;
    uint32_t instruction;
    uint32_t expected; // by a compare-and-swap
};

// Returns false to leave the access out. It may add to `flags`. For one in libc, `instruction` is the call.
DECLARE_HOOK(filter_access, bool,
             (const struct thread *self, const struct traced_instruction *instruction, uintptr_t address,
              unsigned *flags));
// The instruction need not be logged again until a thread next enters the runtime, or loses the turn.
DECLARE_HOOK(mute_instruction, void, (uint32_t instruction));

// A trace of calls sees only this thread, and hands each access to the hook instead of to the history.
extern const struct thread *trace_calling_thread;
struct access;
DECLARE_HOOK(on_call_access, void, (const struct access *access, uintptr_t start, size_t size));
// In such a trace, the instruction is about to run for the first time.
struct module;
DECLARE_HOOK(on_call_instruction, void, (const struct module *module, uintptr_t pc, size_t length));

// False if the system refuses the memory.
bool trace_start(void);
// Ends the trace if there is one. Conflicts are published as they are found, so this only ranks them.
void trace_finish(void);

// These are for the thread that has the turn. A stretch is what it does between two calls of the runtime.
// Returns false if the stretch may as well run natively.
bool trace_begin_stretch(struct thread *self);
void trace_end_stretch(struct thread *self);
void trace_add(struct thread *self, const struct logged_access *log, size_t count);
// A range belongs to the thread's latest instruction, such as the call to memcpy. It stands for all that libc
// does in that call.
void trace_add_range(struct thread *self, uintptr_t start, size_t size, bool is_write);
void trace_forget(struct thread *self, uintptr_t start, size_t size);

// The block is being freed, which conflicts with every access to it.
void trace_note_write(const void *start, size_t size);
// The memory has a new owner, so what was done to it before conflicts with nothing.
void trace_note_fresh(const void *start, size_t size);
// Memory for a trace's own tables, on huge pages where the system has them.
void *trace_reserve(size_t size);
