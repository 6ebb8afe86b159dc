// A choice that acts at an instruction puts a one-byte illegal instruction there, and the run is otherwise
// native. Visits count from the moment that a second thread could first run, or for a signal from the start,
// unless the choice names a step to count from. Each visit costs a trap, so a late one needs that.
#include "runtime/arch/x86_64/breakpoints.h"

#include "runtime/arch/arch.h"
#include "runtime/arch/x86_64/log.h"
#include "runtime/arch/x86_64/relocate.h"
#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"
#include "runtime/record/anchors.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { MOST_COPIES = 1024, NO_OPERATION = 0x90 };

struct breakpoint {
    uintptr_t pc;
    uint8_t original;
    unsigned waiting; // choices that have yet to fire here
    uint8_t *detour;  // runs the instruction and jumps back
};

// A choice that acts at an instruction.
struct appointment {
    const struct choice *choice;
    struct breakpoint *breakpoint; // NULL until it is set
    uint32_t visits_left;
    uint32_t last_step, visits_in_step; // for its anchor
    bool is_armed;                      // Its visits count.
};

static struct {
    size_t count, appointment_count, copy_count;
    bool awaits_module; // Some choice lies in a binary that has not been loaded yet.
    bool awaits_step;   // Some choice counts from a step that has not come yet.
    uint8_t *detours;
    struct breakpoint all[MAX_BREAKPOINTS];
    struct appointment appointments[MAX_CHOICES];
    struct {
        uint8_t *at;
        struct breakpoint *of;
    } copies[MOST_COPIES];
} breakpoints;

// The detours are mapped now, so that no tape moves the addresses of later mappings.
static void start(void) {
    long pages = SYS(mmap, 0, MAX_BREAKPOINTS * LONGEST_RELOCATION, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1);
    breakpoints.detours = pages < 0 ? NULL : (uint8_t *)pages;
    runtime.channel->abilities.can_preempt = true;
}
REGISTER(on_start, start);

static struct breakpoint *breakpoint_at(uintptr_t pc) {
    for (size_t i = 0; i < breakpoints.count; i++)
        if (breakpoints.all[i].pc == pc)
            return &breakpoints.all[i];
    return NULL;
}

uint8_t breakpoint_original_byte(uintptr_t pc) {
    uint8_t byte = *(const uint8_t *)pc;
    const struct breakpoint *breakpoint = byte == TRAP_BYTE ? breakpoint_at(pc) : NULL;
    return breakpoint ? breakpoint->original : byte;
}

bool breakpoint_copy(uintptr_t pc, uint8_t *copy) {
    struct breakpoint *breakpoint = breakpoint_at(pc);
    count_loss(LIMIT_BREAKPOINTS, breakpoint && breakpoints.copy_count == MOST_COPIES);
    if (!breakpoint || breakpoints.copy_count == MOST_COPIES)
        return false;
    breakpoints.copies[breakpoints.copy_count].at = copy;
    breakpoints.copies[breakpoints.copy_count++].of = breakpoint;
    return true;
}

static bool write_code(uintptr_t pc, uint8_t byte) {
    if (SYS(mprotect, pc & -(uintptr_t)4096, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
        *(volatile uint8_t *)pc = byte;
        return true;
    }
    long memory = SYS(openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    bool written = SYS(pwrite64, memory, &byte, 1, pc) == 1;
    SYS(close, memory);
    return written;
}

static void jump_back(struct emitter *out, uintptr_t target) {
    EMIT(out, 0xFF, 0x25, 0, 0, 0, 0); // jmp [rip]
    emit_bytes(out, &target, sizeof target);
}

static void jump_back_by_rcx(struct emitter *out) {
    emit_thread_local(out, OP_STORE, RCX, &spill.target);
    emit_thread_local(out, OP_LOAD, RCX, &spill.rcx);
    emit_jump_through(out, &spill.target);
}

static struct breakpoint *refuse(enum limit why) {
    count_loss(why, 1);
    return NULL;
}

static struct breakpoint *make_breakpoint(uintptr_t pc) {
    if (!breakpoints.detours)
        return refuse(LIMIT_UNWRITABLE_CODE);
    struct decoded decoded;
    uint8_t original;
    if (breakpoints.count == MAX_BREAKPOINTS)
        return refuse(LIMIT_BREAKPOINTS);
    if (!read_safely(&original, pc, 1) || !decode(&decoded, pc, original))
        return refuse(LIMIT_UNDECODED);
    struct breakpoint *breakpoint = &breakpoints.all[breakpoints.count];
    *breakpoint =
        (struct breakpoint){pc, original, 0, breakpoints.detours + breakpoints.count++ * LONGEST_RELOCATION};
    struct emitter out = {breakpoint->detour, jump_back, jump_back_by_rcx};
    if (!relocate(&out, &decoded))
        jump_back(&out, pc + decoded.instruction.length);
    return breakpoint;
}

static void set_breakpoint(struct appointment *appointment, const struct module *module) {
    uintptr_t pc = module->bias + appointment->choice->pc.offset;
    bool is_allowed = !module->is_system && !module->is_runtime && module_segment_at(module, pc, PF_X).end;
    struct breakpoint *breakpoint = !is_allowed         ? NULL
                                    : breakpoint_at(pc) ? breakpoint_at(pc)
                                                        : make_breakpoint(pc);
    if (!breakpoint)
        appointment->visits_left = 0;
    appointment->breakpoint = breakpoint;
}

static void arm(struct appointment *appointment) {
    struct breakpoint *breakpoint = appointment->breakpoint;
    if (!breakpoint->waiting && !write_code(breakpoint->pc, TRAP_BYTE)) {
        count_loss(LIMIT_UNWRITABLE_CODE, 1);
        appointment->visits_left = 0;
        return;
    }
    for (size_t i = 0; i < breakpoints.copy_count; i++)
        if (breakpoints.copies[i].of == breakpoint)
            *breakpoints.copies[i].at = TRAP_BYTE;
    breakpoint->waiting++;
    appointment->is_armed = true;
}

static void arm_those_due(void) {
    breakpoints.awaits_step = false;
    for (size_t i = 0; i < breakpoints.appointment_count; i++) {
        struct appointment *appointment = &breakpoints.appointments[i];
        if (!appointment->breakpoint || appointment->is_armed || !appointment->visits_left)
            continue;
        if (thread_numbered(appointment->choice->thread)->steps >= appointment->choice->since)
            arm(appointment);
        else
            breakpoints.awaits_step = true;
    }
}

static void arm_after_point(struct thread *self) {
    (void)self;
    if (breakpoints.awaits_step)
        arm_those_due();
}
REGISTER(on_point_passed, arm_after_point);

static void set_breakpoints(void) {
    breakpoints.awaits_module = false;
    for (size_t i = 0; i < breakpoints.appointment_count; i++) {
        struct appointment *appointment = &breakpoints.appointments[i];
        if (appointment->breakpoint || !appointment->visits_left ||
            (!choice_kind_has(appointment->choice->kind, CHOICE_INTERRUPTS) && !scheduler.concurrent))
            continue;
        const struct module *module = module_named(appointment->choice->pc.module);
        if (module)
            set_breakpoint(appointment, module);
        else
            breakpoints.awaits_module = true;
    }
    arm_those_due();
}

static void look_for_modules(struct thread *self, enum point_kind kind, uintptr_t caller) {
    (void)self, (void)kind, (void)caller;
    // A trace refreshes the list for itself.
    if (breakpoints.awaits_module && (modules_refresh() || runtime.tracing))
        set_breakpoints();
}
REGISTER(on_point, look_for_modules);

static void clear(struct breakpoint *breakpoint) {
    uint8_t byte;
    breakpoint->waiting = 0;
    if (read_safely(&byte, breakpoint->pc, 1) && byte == TRAP_BYTE) // Its library may have been unloaded.
        write_code(breakpoint->pc, breakpoint->original);
}

static void remove_all(void) {
    for (size_t i = 0; i < breakpoints.count; i++)
        if (breakpoints.all[i].waiting)
            clear(&breakpoints.all[i]);
    breakpoints.appointment_count = 0;
    breakpoints.awaits_module = runtime.tracing = false;
}
REGISTER(on_child, remove_all);

static void make_appointments(void) {
    const struct tape_view *tape = play_tape();
    remove_all();
    for (size_t i = 0; i < tape->count; i++)
        if (tape->choices[i].pc.module)
            breakpoints.appointments[breakpoints.appointment_count++] =
                (struct appointment){&tape->choices[i], .visits_left = tape->choices[i].step};
    set_breakpoints();
    if (runtime.channel->request.mode == MODE_TRACE_INSTRUCTIONS)
        trace_begin();
}
REGISTER(on_tape, make_appointments);

static void begin_concurrency(void) {
    if (breakpoints.appointment_count)
        modules_refresh();
    set_breakpoints();
    if (runtime.channel->request.mode == MODE_TRACE_CONFLICTS)
        trace_begin();
}
REGISTER(on_concurrency, begin_concurrency);

// The word that a split instruction has read. Putting it back just before the instruction runs has the effect
// of a load before the pause and a store after it.
struct loaded {
    void *address;
    size_t size; // 0 unless the instruction was split
    uint64_t value;
};

static struct loaded load_early(const struct breakpoint *breakpoint, const ucontext_t *context) {
    struct decoded decoded;
    struct loaded loaded = {0};
    if (decode(&decoded, breakpoint->pc, breakpoint->original) && decoded_splits(&decoded)) {
        loaded.address = (void *)decoded_address(&decoded, context);
        if (read_safely(&loaded.value, (uintptr_t)loaded.address, decoded.memory->size / 8))
            loaded.size = decoded.memory->size / 8;
    }
    return loaded;
}

static void put_back(void *argument) {
    const struct loaded *loaded = argument;
    copy_bytes(loaded->address, &loaded->value, loaded->size);
}

// Returns whether one of them splits the instruction.
static bool keep_appointments(struct thread *self, struct breakpoint *breakpoint) {
    bool splits = false;
    for (size_t i = 0; i < breakpoints.appointment_count; i++) {
        struct appointment *appointment = &breakpoints.appointments[i];
        if (appointment->breakpoint != breakpoint || appointment->choice->thread != self->id ||
            !appointment->is_armed || !appointment->visits_left)
            continue;
        appointment->visits_in_step =
            appointment->last_step == self->steps ? appointment->visits_in_step + 1 : 1;
        appointment->last_step = self->steps;
        if (--appointment->visits_left)
            continue;
        anchors_note_instruction(self, appointment->choice, appointment->visits_in_step);
        self->site = (uint32_t)hash_word(breakpoint->pc);
        play_choice(self, appointment->choice);
        splits |= choice_splits(appointment->choice);
        if (!--breakpoint->waiting)
            clear(breakpoint);
    }
    return splits;
}

// Returns whether a signal now waits to interrupt the instruction.
static bool visit(struct thread *self, struct breakpoint *breakpoint, const ucontext_t *context) {
    runtime_enter(self);
    if (scheduler.running != self)
        sched_reconsider(self);
    scheduler.progress++;
    scheduler.now += 100;
    struct loaded loaded =
        keep_appointments(self, breakpoint) ? load_early(breakpoint, context) : (struct loaded){0};
    if (scheduler.now >= scheduler.next_attention)
        sched_reconsider(self);
    if (loaded.size && !self->deferred_signals) // No signal can come in the middle of an instruction.
        guarded(put_back, &loaded);
    // Blocked until this handler returns, so that the target's handler sees the target's own registers.
    uint64_t pending = self->deferred_signals;
    if (pending)
        SYS(rt_sigprocmask, SIG_BLOCK, &pending, NULL, sizeof pending);
    runtime_leave(self);
    return pending;
}

static bool on_trap(int number, const siginfo_t *info, ucontext_t *context) {
    (void)info;
    if (number != SIGILL)
        return false;
    uintptr_t pc = (uintptr_t)MACHINE_PC(context);
    struct breakpoint *breakpoint = breakpoint_at(pc);
    bool is_copy = !breakpoint;
    for (size_t i = 0; is_copy && i < breakpoints.copy_count; i++)
        if ((uintptr_t)breakpoints.copies[i].at == pc)
            breakpoint = breakpoints.copies[i].of;
    if (!breakpoint)
        return false;

    int saved_errno = errno;
    struct thread *self = scheduled_thread();
    bool is_return = self && self->resumed_breakpoint == pc, is_interrupted = false;
    if (is_return)
        self->resumed_breakpoint = 0;
    else if (self && breakpoint->waiting)
        is_interrupted = visit(self, breakpoint, context);
    errno = saved_errno;

    if (is_copy && !breakpoint->waiting)
        *(uint8_t *)pc = NO_OPERATION;
    else if (is_copy)
        MACHINE_PC(context)++;
    else if (breakpoint->waiting && is_interrupted)
        self->resumed_breakpoint = pc; // It will trap again after the handler, and that is the same visit.
    else if (breakpoint->waiting)
        MACHINE_PC(context) = (greg_t)breakpoint->detour;
    return true;
}
REGISTER(handle_trap, on_trap);

static void leave_detour(ucontext_t *context) {
    size_t index = ((uintptr_t)MACHINE_PC(context) - (uintptr_t)breakpoints.detours) / LONGEST_RELOCATION;
    if (breakpoints.detours && index < breakpoints.count)
        MACHINE_PC(context) = (greg_t)breakpoints.all[index].pc;
}
REGISTER(restore_pc, leave_detour);
