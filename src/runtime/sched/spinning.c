#include "runtime/sched/spinning.h"

#include "runtime/base/modules.h"
#include "runtime/sched/repetition.h"
#include "runtime/sched/signals.h"

#include <time.h>

// A loop that does not seem to spin keeps the turn this long.
#define PATIENCE (250 * MILLISECOND)
#define GIVING_WAY_COST (10 * MILLISECOND)
#define LONGEST_REST (SECOND << 20)
// A spin is proved by this many samples that each match an earlier one at their instruction, with none that
// differs. A spin that counts its rounds is proved by many more at the processor's hint for spinning.
enum { MATCHES_FOR_PROOF = 12, HINTS_FOR_PROOF = 256 };

static struct {
    uint64_t progress;
    int64_t began, sampled_at;
    size_t count;
    uint64_t states[64];
} stall;

static bool is_near_spin_hint(uintptr_t pc) {
    uint8_t code[32 + MACHINE_SPIN_HINT_SIZE];
    bool readable = read_safely(code, pc - 16, sizeof code);
    for (size_t i = 0; readable && i + MACHINE_SPIN_HINT_SIZE <= sizeof code; i += sizeof(code_unit))
        if (machine_is_spin_hint(code + i))
            return true;
    return false;
}

// A new pool's workers spin for a tenth of a second by the cycle counter before they sleep. That time passes
// just as well while the imports go on.
static bool waits_out_the_loading(const struct thread *self, uintptr_t pc) {
    uint8_t code[96];
    bool is_candidate = self->id && !runtime.result->begun && !runtime_is_first_world() &&
                        read_safely(code, pc - sizeof code / 2, sizeof code);
    for (size_t i = 0; is_candidate && i + 2 <= sizeof code; i++)
        if (machine_reads_cycles(code + i))
            return true;
    return false;
}

static uint64_t hash_memory(uint64_t hash, uintptr_t address, size_t words) {
    uint64_t copy[32] = {0};
    ASSERT(words <= LENGTH_OF(copy));
    read_safely(copy, address, words * sizeof *copy);
    for (size_t i = 0; i < words; i++)
        hash = hash_pair(hash, copy[i]);
    return hash;
}

// The registers and the innermost locals.
static uint64_t near_state(const ucontext_t *context) {
    uint64_t state = (uint64_t)MACHINE_PC(context);
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        state = hash_pair(state, (uint64_t)MACHINE_REGISTER(context, i));
    return hash_memory(state, (uintptr_t)MACHINE_SP(context) - 128, 32);
}

// Also wherever else a loop may keep its counter: in a vector register, in the callers' frames, or behind a
// register.
static uint64_t wide_state(const ucontext_t *context) {
    uint64_t state = near_state(context);
    for (uintptr_t at = 0; at < MACHINE_VECTOR_BYTES; at += 128)
        state = hash_memory(state, MACHINE_VECTORS(context) + at, 16);
    for (uintptr_t above = 128; above < 2048; above += 256)
        state = hash_memory(state, (uintptr_t)MACHINE_SP(context) + above, 32);
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        state = hash_memory(state, (uintptr_t)MACHINE_REGISTER(context, i), 8);
    return state;
}

// A thread that comes back to the very same state, having run in between, is likely to wait for another.
static bool state_repeats(const ucontext_t *context) {
    uint64_t state = near_state(context);
    for (size_t i = 0; i < stall.count && i < LENGTH_OF(stall.states); i++)
        if (stall.states[i] == state)
            return true;
    stall.states[stall.count++ % LENGTH_OF(stall.states)] = state;
    return false;
}

static bool should_give_way(const ucontext_t *context, bool is_in_system) {
    int64_t used = stall.sampled_at - stall.began;
    if (is_in_system) // It may hold one of libc's locks, so this is the last resort.
        return used > PATIENCE;
    if (is_near_spin_hint((uintptr_t)MACHINE_PC(context)) || state_repeats(context))
        return true;
    if (used < PATIENCE)
        return false;
    count_loss(LIMIT_REAL_TIME, scheduler.runnable > 1);
    return true;
}

// Other threads change memory too, so the wide state is compared only if none has run in between.
static bool proves_spin(struct thread *self, const ucontext_t *context) {
    struct spin *spin = &self->spin;
    if (spin->step != self->steps)
        *spin = (struct spin){.step = self->steps};
    struct spin_sample now = {(uint32_t)MACHINE_PC(context), (uint32_t)near_state(context),
                              (uint32_t)wide_state(context), (uint32_t)scheduler.progress};
    struct spin_sample *earlier = &spin->samples[hash_word(now.pc) % LENGTH_OF(spin->samples)];
    bool has_hint = is_near_spin_hint((uintptr_t)MACHINE_PC(context));
    bool is_alone = earlier->progress == now.progress;
    bool differs = earlier->near != now.near || (is_alone && earlier->wide != now.wide);
    bool is_match = !differs && (is_alone || has_hint);
    if (earlier->pc == now.pc)
        spin->matches = differs ? 0 : spin->matches + is_match;
    spin->hints = has_hint ? spin->hints + 1 : 0;
    *earlier = now;
    if (spin->matches < MATCHES_FOR_PROOF && spin->hints < HINTS_FOR_PROOF) {
        spin->rest = 0;
        repetition_note_news();
        return false;
    }
    return is_match || spin->hints >= HINTS_FOR_PROOF;
}

static bool has_news(const void *spin) {
    return ((const struct spin *)spin)->news != repetition.news;
}

// Nothing says which word the thread watches. So it looks again at any news, and else ever more rarely.
static void rest(struct thread *self) {
    struct spin *spin = &self->spin;
    spin->rest = !spin->rest || has_news(spin) ? GIVING_WAY_COST
                 : spin->rest < LONGEST_REST   ? 8 * spin->rest
                                               : spin->rest;
    spin->news = repetition.news;
    spin->points = scheduler.points;
    repetition_watch();
    sched_block(self, (struct wait){.kind = WAIT_SPINNING,
                                    .deadline = scheduler.now + spin->rest,
                                    .ready = has_news,
                                    .context = spin});
}

bool spinning_is_in_vain(const struct thread *thread) {
    return thread->state == THREAD_BLOCKED && thread->wait.kind == WAIT_SPINNING &&
           thread->spin.points == scheduler.points;
}

// False if the thread has hardly run since the last sample, so that an equal state would show nothing.
static bool take_sample(void) {
    int64_t used = real_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (stall.progress != scheduler.progress) {
        stall.progress = scheduler.progress;
        stall.began = used;
        stall.count = 0;
    } else if (used - stall.sampled_at < MILLISECOND / 2) {
        return false;
    }
    stall.sampled_at = used;
    return true;
}

static void examine(struct thread *self, const ucontext_t *context) {
    const struct module *module = module_at((uintptr_t)MACHINE_PC(context));
    bool is_in_system = module && module->is_system;
    if (is_in_system && self->spin.matches < MATCHES_FOR_PROOF)
        repetition_note_news();
    if (runtime.running && !is_in_system && proves_spin(self, context)) {
        scheduler.progress++;
        rest(self);
    } else if (!is_in_system && waits_out_the_loading(self, (uintptr_t)MACHINE_PC(context))) {
        sched_pause(self, 0);
        self->idle_until = scheduler.now + SECOND;
        scheduler.progress++;
        sched_reconsider(self);
    } else if (should_give_way(context, is_in_system)) {
        sched_pause(self, 0);
        scheduler.now += stall.sampled_at - stall.began < PATIENCE ? GIVING_WAY_COST : PATIENCE;
        scheduler.progress++;
        sched_reconsider(self);
    }
}

static void on_tick(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    struct thread *self = this_thread;
    if (self && runtime.failing)
        sched_halt(self);
    if (!self || self->inside || scheduler.running != self)
        return;
    int saved_errno = errno;
    self->inside++; // Not runtime_enter(): a trace may be halfway through logging an access.
    if (take_sample())
        examine(self, context);
    self->inside--;
    if (self->deferred_signals && !self->traced) {
        runtime_enter(self);
        runtime_leave(self);
    }
    errno = saved_errno;
}

static void install_handler(void) {
    signals_install_own(CHANNEL_TICK_SIGNAL, on_tick, 0);
}
REGISTER(on_start, install_handler);
