#include "runtime/record/anchors.h"

#include "runtime/base/modules.h"
#include "runtime/record/play.h"

// Open addressing, never more than half full. A slot holds 1 + an index in the log.
static struct {
    struct {
        uint64_t key;
        uint32_t entry;
    } locations[2 * MAX_LOCATIONS];
    uint32_t functions[2 * MAX_LOCATED_FUNCTIONS];
    bool is_used;
} index_of;

static THREAD_LOCAL struct anchor latest;

static void begin_run(void) {
    struct anchor_log *log = &runtime.channel->anchors;
    if (!runtime.channel->request.explain)
        return;
    if (index_of.is_used) // Runs may share a process.
        fill_bytes(&index_of, 0, sizeof index_of);
    index_of.is_used = true;
    log->reached_count = log->visited_count = log->function_count = 0;
    latest = (struct anchor){0};
}
REGISTER(on_run_begin, begin_run);

static void list_function(struct anchor_log *log, const struct python_function *function) {
    size_t at = function->hash % LENGTH_OF(index_of.functions);
    while (index_of.functions[at] && index_of.functions[at] != function->hash)
        at = (at + 1) % LENGTH_OF(index_of.functions);
    if (index_of.functions[at])
        return;
    if (log->function_count >= MAX_LOCATED_FUNCTIONS) {
        count_loss(LIMIT_LOCATED_FUNCTIONS, 1);
        return;
    }
    index_of.functions[at] = function->hash;
    log->functions[log->function_count++] = *function;
}

// Counts the visit. No anchor if the log is full.
static struct anchor count_visit(const struct thread *self, enum point_kind kind, uintptr_t caller) {
    struct anchor_log *log = &runtime.channel->anchors;
    struct python_line python = {0};
    RUN_HOOKS(find_python_line, &python);
    uint32_t function = python.function ? python.function->hash : 0;
    uint64_t key = hash_pair(hash_pair(caller, (uint64_t)self->id << 8 | kind),
                             (uint64_t)function << 32 | (uint32_t)python.line);
    size_t at = key % LENGTH_OF(index_of.locations);
    while (index_of.locations[at].entry && index_of.locations[at].key != key)
        at = (at + 1) % LENGTH_OF(index_of.locations);
    if (!index_of.locations[at].entry) {
        if (log->visited_count >= MAX_LOCATIONS) {
            count_loss(LIMIT_LOCATIONS, 1);
            return (struct anchor){0};
        }
        const struct module *module = module_at(caller);
        struct module_pc pc = module ? (struct module_pc){module->id, (uint32_t)(caller - module->bias)}
                                     : (struct module_pc){0};
        log->visited[log->visited_count] =
            (struct anchor){{pc, function, python.line, (uint16_t)self->id, (uint8_t)kind}};
        index_of.locations[at].key = key;
        index_of.locations[at].entry = ++log->visited_count;
        if (function)
            list_function(log, python.function);
    }
    struct anchor *visited = &log->visited[index_of.locations[at].entry - 1];
    visited->visit++;
    return *visited;
}

static void note_reached(const struct thread *self, const struct choice *choice, uint32_t nth) {
    struct anchor_log *log = &runtime.channel->anchors;
    if (log->reached_count < MAX_CHOICES)
        log->reached[log->reached_count++] =
            (struct reached_anchor){latest, (uint32_t)(choice - play_tape()->choices), self->steps, nth};
}

static void play_those_anchored_here(struct thread *self) {
    const struct anchor_log *log = &runtime.channel->anchors;
    const struct tape_view *tape = play_tape();
    for (size_t i = 0; i < tape->count && i < log->wanted_count; i++) {
        struct choice *choice = &tape->choices[i];
        if (log->wanted[i].visit != latest.visit || !location_equals(&log->wanted[i].at, &latest.at))
            continue;
        if (choice->pc.module) {
            choice->since = self->steps;
        } else if (choice->kind != CHOICE_NONE) {
            note_reached(self, choice, 0);
            play_choice(self, choice);
        }
    }
}

void anchors_visit(struct thread *self, enum point_kind kind, uintptr_t caller) {
    if (!runtime.channel->request.explain)
        return;
    const struct tape_view *tape = play_tape();
    latest = count_visit(self, kind, caller);
    if (latest.visit)
        play_those_anchored_here(self);
    for (const struct choice *choice = tape->choices;
         self->steps == self->next_choice_step && choice < tape->choices + tape->count; choice++)
        if (choice->thread == self->id && choice->step == self->steps && choice_has_step(choice) &&
            !choice->pc.module)
            note_reached(self, choice, 0);
}

void anchors_note_instruction(const struct thread *self, const struct choice *choice, uint32_t nth) {
    if (runtime.channel->request.explain)
        note_reached(self, choice, nth);
}
