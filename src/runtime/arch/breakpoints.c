// A choice that acts at an instruction puts an illegal instruction there, and the run is otherwise
// native. Visits count from the moment that a second thread could first run, or for a signal from the start,
// unless the choice names a step to count from. Each visit costs a trap, so a late one needs that.
#include "runtime/arch/breakpoints.h"

#include "runtime/arch/arch.h"
#include "runtime/arch/log.h"
#include "runtime/arch/translator.h"
#include "runtime/base/modules.h"
#include "runtime/base/unwind.h"
#include "runtime/record/anchors.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MOST_COPIES = 1024 };

struct breakpoint {
    uintptr_t pc;
    code_unit original;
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
    long pages = SYS(mmap, 0, MAX_BREAKPOINTS * MACHINE_LONGEST_RELOCATION,
                     PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);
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

code_unit breakpoint_original(uintptr_t pc) {
    code_unit unit = *(const code_unit *)pc;
    const struct breakpoint *breakpoint = unit == MACHINE_TRAP ? breakpoint_at(pc) : NULL;
    return breakpoint ? breakpoint->original : unit;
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

static bool write_code(uintptr_t pc, code_unit unit) {
    uintptr_t page = getauxval(AT_PAGESZ);
    if (SYS(mprotect, pc & -page, page, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) {
        patch_code((void *)pc, unit);
        return true;
    }
    // The kernel flushes what it writes.
    long memory = SYS(openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    bool written = SYS(pwrite64, memory, &unit, sizeof unit, pc) == sizeof unit;
    SYS(close, memory);
    return written;
}

static struct breakpoint *refuse(enum limit why) {
    count_loss(why, 1);
    return NULL;
}

static struct breakpoint *make_breakpoint(uintptr_t pc) {
    if (!breakpoints.detours)
        return refuse(LIMIT_UNWRITABLE_CODE);
    if (breakpoints.count == MAX_BREAKPOINTS)
        return refuse(LIMIT_BREAKPOINTS);
    code_unit original;
    uint8_t *detour = breakpoints.detours + breakpoints.count * MACHINE_LONGEST_RELOCATION;
    if (pc % sizeof original || !read_safely(&original, pc, sizeof original) ||
        !translator_write_detour(detour, pc))
        return refuse(LIMIT_UNDECODED);
    machine_flush_code(detour, MACHINE_LONGEST_RELOCATION);
    struct breakpoint *breakpoint = &breakpoints.all[breakpoints.count++];
    *breakpoint = (struct breakpoint){pc, original, 0, detour};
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
    if (!breakpoint->waiting && !write_code(breakpoint->pc, MACHINE_TRAP)) {
        count_loss(LIMIT_UNWRITABLE_CODE, 1);
        appointment->visits_left = 0;
        return;
    }
    for (size_t i = 0; i < breakpoints.copy_count; i++)
        if (breakpoints.copies[i].of == breakpoint)
            patch_code(breakpoints.copies[i].at, MACHINE_TRAP);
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
    code_unit unit;
    breakpoint->waiting = 0;
    // Its library may have been unloaded.
    if (read_safely(&unit, breakpoint->pc, sizeof unit) && unit == MACHINE_TRAP)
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
    uintptr_t address;
    size_t size; // 0 unless the instruction was split
    uint64_t value;
};

static struct loaded load_early(const struct breakpoint *breakpoint, const ucontext_t *context) {
    struct loaded loaded = {0};
    size_t size = translator_split_operand(breakpoint->pc, context, &loaded.address);
    if (size && read_safely(&loaded.value, loaded.address, size))
        loaded.size = size;
    return loaded;
}

static void put_back(void *argument) {
    const struct loaded *loaded = argument;
    copy_bytes((void *)loaded->address, &loaded->value, loaded->size);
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
static bool visit(struct thread *self, struct breakpoint *breakpoint, ucontext_t *context) {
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
    RUN_HOOKS(after_breakpoint, self, context);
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
        patch_code((void *)pc, MACHINE_NO_OPERATION);
    else if (is_copy)
        MACHINE_PC(context) += sizeof(code_unit);
    else if (breakpoint->waiting && is_interrupted)
        self->resumed_breakpoint = pc; // It will trap again after the handler, and that is the same visit.
    else if (breakpoint->waiting)
        MACHINE_PC(context) = (machine_word)breakpoint->detour;
    return true;
}
REGISTER(handle_trap, on_trap);

static void leave_detour(ucontext_t *context) {
    size_t index =
        ((uintptr_t)MACHINE_PC(context) - (uintptr_t)breakpoints.detours) / MACHINE_LONGEST_RELOCATION;
    if (breakpoints.detours && index < breakpoints.count)
        MACHINE_PC(context) = (machine_word)breakpoints.all[index].pc;
}
REGISTER(restore_pc, leave_detour);
