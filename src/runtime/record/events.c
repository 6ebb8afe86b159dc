#include "runtime/record/events.h"

#include "runtime/base/unwind.h"
#include "runtime/record/anchors.h"
#include "runtime/record/call_path.h"
#include "runtime/record/play.h"
#include "runtime/record/thinning.h"
#include "runtime/sched/signals.h"

// A point that is kept brings this many of those just before it, such as the last round of a loop.
enum { LEAD_UP = 16 };
// Code this near the top of the stack counts as the cause of the point.
enum { NEAR_FRAMES = 12 };
enum { CACHED_FOCUS = 1, CACHED_AIMED = 2, CACHED_EXTENSION = 4, CACHED_BITS = 7 };

static struct {
    uint64_t stretch_began;
    bool wants_relevance;
    uint64_t passed_over; // concurrent points since the last one that was kept
    struct event lead_up[LEAD_UP];
} log;

void record_begin_run(void) {
    thinning_begin_run();
    log.stretch_began = log.passed_over = 0;
    log.wants_relevance =
        modules_have_focus() || runtime.channel->aims.native_count ||
        runtime.channel->request.usual.keeps_to_extensions ||
        (runtime.channel->abilities.python && (runtime.channel->settings.levers & LEVER_BIT(LEVER_ALLOC)));
    log.wants_relevance &=
        !runtime.channel->request.trace.is_of_calls; // No search reads such a run's events.
}

struct python_position python_position(void) {
    struct python_position position = {0};
    RUN_HOOKS(locate_in_python, &position);
    return position;
}

struct python_callers python_callers(void) {
    struct python_callers callers = {0};
    RUN_HOOKS(find_python_callers, &callers);
    return callers;
}

bool aims_at(const struct module *module, uintptr_t address) {
    const struct aims *aims = &runtime.channel->aims;
    for (uint32_t i = 0; i < aims->native_count; i++)
        if (aims->native[i].start.module == module->id &&
            address - module->bias - aims->native[i].start.offset < aims->native[i].size)
            return true;
    return false;
}

static uint32_t *cache_entry(uint32_t site) {
    return &runtime.channel->site_cache[site / (CACHED_BITS + 1) % SITE_CACHE_SIZE];
}

// Unwinding is slow, so it is done once for each site in a whole campaign.
unsigned record_relevance(const struct thread *self) {
    if (!log.wants_relevance)
        return 0;
    uint32_t *cached = cache_entry(self->site);
    if ((*cached ^ self->site) & ~(uint32_t)CACHED_BITS) {
        uint64_t frames[48];
        uint32_t found = 0, depth, wanted = modules_have_focus() ? LENGTH_OF(frames) : NEAR_FRAMES,
                 count = unwind_native(frames, wanted, wanted, NULL, &depth);
        for (uint32_t i = 0; i < count; i++) {
            uintptr_t address = frames[i] & ~FRAME_INTERRUPTED;
            if (IS_HOSTED && is_runtime_code(address)) // The harness is not to blame for its host's calls.
                break;
            const struct module *module = module_at(address);
            found |= module && module->in_focus ? CACHED_FOCUS : 0;
            found |= module && i < NEAR_FRAMES && !module->is_system && !module->is_runtime &&
                             !is_interpreter_module(module)
                         ? CACHED_EXTENSION
                         : 0;
            found |= module && i < NEAR_FRAMES && aims_at(module, address) ? CACHED_AIMED : 0;
        }
        *cached = (self->site & ~(uint32_t)CACHED_BITS) | found;
    }
    return (*cached & CACHED_FOCUS ? EVENT_FOCUS : 0) | (*cached & CACHED_AIMED ? EVENT_AIMED : 0) |
           (*cached & CACHED_EXTENSION ? EVENT_EXTENSION : 0);
}

static bool is_concurrent(void) {
    return scheduler.runnable > 1 || scheduler.timed_waits || scheduler.polled_waits;
}

static unsigned flags_of(const struct thread *self, struct python_position position) {
    unsigned flags = scheduler.gil_holder == self ? EVENT_HOLDS_GIL : 0;
    flags |= self->locks_held ? EVENT_HOLDS_LOCK : 0;
    flags |= is_concurrent() ? EVENT_CONCURRENT : 0;
    flags |= scheduler.timed_waits ? EVENT_SLEEPER : 0;
    flags |= signals_handled() ? EVENT_HANDLER : 0;
    flags |= position.is_thread_setup ? EVENT_THREAD_SETUP : 0;
    flags |= position.is_aimed ? EVENT_AIMED : 0;
    return flags | (runtime.shutting_down ? EVENT_SHUTDOWN : 0);
}

// Recursion makes a new site at each depth, too many to unwind. A call from code in focus needs none.
static void note_direct_focus(uint32_t site, uintptr_t caller) {
    const struct module *module = module_at(caller);
    if (module && module->in_focus && !is_runtime_code(caller))
        *cache_entry(site) = (site & ~(uint32_t)CACHED_BITS) | CACHED_FOCUS | CACHED_EXTENSION;
}

static struct event event_here(const struct thread *self, enum point_kind kind,
                               struct python_position position, struct python_callers callers) {
    bool allocates = kind == POINT_MALLOC || kind == POINT_PYMEM || kind == POINT_OBJECT;
    unsigned flags = flags_of(self, position) | (allocates ? EVENT_ALLOCATES : 0) |
                     (callers.has_import ? EVENT_IMPORT : 0);
    // An import has more sites than the cache holds. With nothing named, only its allocations are worth that.
    if (!callers.has_import || modules_have_focus() || runtime.channel->aims.native_count ||
        (allocates && (runtime.channel->settings.levers & LEVER_BIT(LEVER_ALLOC))))
        flags |= record_relevance(self);
    return (struct event){self->site,
                          self->steps,
                          (uint16_t)self->id,
                          (uint16_t)flags,
                          (uint8_t)kind,
                          scheduler.runnable_bits,
                          .callers = callers.hash};
}

static void keep_lead_up(void) {
    struct result *result = runtime.result;
    for (uint64_t at = log.passed_over > LEAD_UP ? log.passed_over - LEAD_UP : 0;
         at < log.passed_over && thinning_has_spare_room(); at++) {
        runtime.channel->events[result->event_count++] = log.lead_up[at % LEAD_UP];
        result->losses.of[LIMIT_EVENTS]--;
    }
    log.passed_over = 0;
}

static void log_event(struct thread *self, enum point_kind kind, struct python_position position) {
    if (runtime.channel->request.trace.is_of_calls)
        return;
    // The walk up the Python stack is spared where a thread works alone, which may be for millions of points.
    bool is_racy = is_concurrent();
    struct python_callers callers = is_racy ? python_callers() : (struct python_callers){0};
    bool inverts_gil_order = kind == POINT_GIL_DROP && self->lock_under_gil;
    if (inverts_gil_order)
        self->lock_under_gil = NULL;
    if (!thinning_keeps(self, is_racy, callers.hash + inverts_gil_order)) {
        count_loss(LIMIT_EVENTS, is_racy || !runtime.shutting_down); // A lone finalization hides no race.
        if (is_racy)
            log.lead_up[log.passed_over++ % LEAD_UP] = event_here(self, kind, position, callers);
        return;
    }
    keep_lead_up();
    self->last_event = &runtime.channel->events[runtime.result->event_count];
    *self->last_event = event_here(self, kind, position, callers);
    self->last_event->inverts_gil_order = inverts_gil_order;
    if (self->last_event->flags & EVENT_FOCUS)
        self->last_event->call_path = call_path_here(self);
    runtime.result->event_count++;
}

static void record_point(struct thread *self, enum point_kind kind, uintptr_t caller) {
    struct result *result = runtime.result;
    result->steps++;

    // The depth of the stack tells call paths apart almost as well as unwinding does, at no cost.
    struct python_position position = python_position();
    if (result->script_size) // Generated code differs in every run, so its places say nothing.
        position.hash = 0;
    uintptr_t depth = self->stack_top - (uintptr_t)__builtin_frame_address(0);
    self->site = (uint32_t)hash_pair(hash_pair(caller + kind, depth), position.hash);
    if (IS_HOSTED && !runtime.channel->aims.native_count) // Only unwinding shows what is aimed at.
        note_direct_focus(self->site, caller);
    self->last_event = NULL;
    if (self->aside && scheduler.runnable < 2 && !(record_relevance(self) & EVENT_FOCUS)) {
        self->steps--; // A runner's own work varies with the environment, and must not move the tape.
        return;
    }
    result->schedule_hash = result->schedule_hash * 0x100000001B3u + (self->id << 4 | kind);
    if (self->id < MAX_COUNTED_THREADS)
        result->thread_steps[self->id] = self->steps;
    log_event(self, kind, position);
}

static void record_and_play(struct thread *self, enum point_kind kind, uintptr_t caller) {
    uint32_t step = self->steps;
    record_point(self, kind, caller);
    if (self->steps == step)
        anchors_visit(self, kind, caller);
    if (self->steps == self->next_choice_step)
        play_step(self);
}
REGISTER(on_point, record_and_play);

void record_switch(const struct thread *from, enum stretch_end end) {
    struct result *result = runtime.result;
    if (!runtime.running || !runtime.channel->request.explain)
        return;
    // When the list is full the last entry is replaced, so that it ends with the failure.
    count_loss(LIMIT_STRETCHES, result->stretch_count >= MAX_STRETCHES);
    uint32_t at = result->stretch_count < MAX_STRETCHES ? result->stretch_count++ : MAX_STRETCHES - 1;
    runtime.channel->stretches[at] =
        (struct stretch){(uint16_t)from->id, (uint8_t)end, (uint32_t)(result->steps - log.stretch_began),
                         result->applied_count};
    log.stretch_began = result->steps;
}
REGISTER(on_switch_out, record_switch);
