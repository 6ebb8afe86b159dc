#include "finding/candidates.h"

#include "finding/statement.h"
#include "finding/story_frame.h"
#include "util/files.h"
#include "util/text.h"

#include <elfutils/libdw.h>
#include <math.h>
#include <string.h>

// What each difference from the saved place costs.
#define UNANCHORED_COST 0.5  // the saved count itself, where an anchor is to be had
#define MOVED_CODE_COST 0.2  // the same source line, at another address
#define OTHER_LINE_COST 1.0  // of native code, whose lines shift with any edit above them
#define OTHER_VISIT_COST 0.8 // and as much again for each visit further away
#define LINE_START_COST \
    0.7                  // an instruction of which only the line is known, against one that a trace saw race
#define RENAMED_COST 2.0 // the same Python statement in another function
#define OTHER_CALLER_COST 2.5
#define OTHER_STATEMENT_COST 3.0
#define OTHER_THREAD_COST 3.0
#define OTHER_POINT_COST 4.0
#define OTHER_FUNCTION_COST 6.0
#define NO_MATCH INFINITY
enum {
    MOST_CANDIDATES = 48,
    NEARBY_VISITS = 2,
    GUESSED_VISITS = 6, // for a case from before anchors, which does not say which visit it was
    FAR_LINES = 40,
};

struct surveyor {
    struct candidates *candidates;
    const struct driver *driver;
    const struct channel *channel;
    struct symbols *symbols;
};

static bool is_same(const struct candidate *first, const struct candidate *second) {
    const struct choice *one = &first->choice, *other = &second->choice;
    return one->thread == other->thread && pc_equals(one->pc, other->pc) && one->value == other->value &&
           one->step == other->step && one->since == other->since &&
           first->anchor.visit == second->anchor.visit &&
           location_equals(&first->anchor.at, &second->anchor.at);
}

static void offer(struct candidates *candidates, struct candidate candidate) {
    VEC_EACH (known, &candidates->best_first)
        if (is_same(known, &candidate))
            return;
    VEC_PUSH(&candidates->best_first, candidate);
    struct candidate *list = candidates->best_first.items;
    size_t at = candidates->best_first.count - 1;
    for (; at && list[at - 1].cost > candidate.cost; at--)
        list[at] = list[at - 1];
    list[at] = candidate;
    if (candidates->best_first.count > MOST_CANDIDATES)
        candidates->best_first.count--;
}

// Threads are numbered as they start, so one more or less moves the later ones alike.
static struct choice on_thread(const struct choice *saved, uint16_t thread) {
    struct choice choice = *saved;
    if (choice.kind == CHOICE_PAUSE && choice.other > 1 && saved->thread &&
        choice.other + thread > saved->thread)
        choice.other = (uint16_t)(choice.other + thread - saved->thread);
    choice.thread = thread;
    return choice;
}

static double cost_of_distance(int line, int other) {
    return fmin(abs(line - other), FAR_LINES) / FAR_LINES;
}

static bool is_same_binary(const char *path, const char *other) {
    char *names[] = {path ? module_short_name(path) : NULL, other ? module_short_name(other) : NULL};
    bool is_same = names[0] && text_equals(names[0], names[1]);
    free(names[0]);
    free(names[1]);
    return is_same;
}

// How unlike the saved frames the code at this offset is. Inlining differs from build to build, so any of the
// frames up to the one that names the place may match.
static double cost_of_code(const struct surveyor *surveyor, const struct stack *saved, const char *path,
                           uint64_t offset) {
    const struct frame *own = story_frame(saved);
    struct stack found = {0};
    double least = NO_MATCH;
    own = own ? own : &saved->items[saved->count - 1];
    symbols_resolve(surveyor->symbols, path, offset, &found);
    for (const struct frame *old = saved->items; old <= own; old++)
        VEC_EACH (frame, &found) {
            // A helper such as Py_INCREF is inlined everywhere, so it counts only where nothing else is
            // known.
            bool is_helper = old != own;
            if (!old->function || !text_equals(old->function, frame->function) ||
                (is_helper && found.count > 1))
                continue;
            least = fmin(least, (is_helper ? OTHER_LINE_COST : 0) +
                                    (old->line == frame->line
                                         ? MOVED_CODE_COST
                                         : OTHER_LINE_COST + cost_of_distance(old->line, frame->line)));
        }
    if (saved->items->offset == offset && is_same_binary(saved->items->module, path) &&
        (saved->items->function ? text_equals(saved->items->function, found.items->function)
                                : !found.items->function))
        least = 0;
    stack_free(&found);
    return least;
}

static double cost_of_python(const struct surveyor *surveyor, const struct choice_anchor *saved,
                             const struct location *at) {
    const struct frame *old = saved->python.count ? saved->python.items : NULL;
    if (!old || !at->function)
        return !old && !at->function ? 0 : NO_MATCH;
    struct python_function function = anchor_function(surveyor->channel, at->function);
    bool is_same_function = text_equals(old->function, function.name);
    if (!old->file || !text_equals(path_name(old->file), path_name(function.file)))
        if (!is_same_function || !saved->statement) // The same statement may have moved to another file.
            return NO_MATCH;
    char *statement = saved->statement ? statement_at(surveyor->driver, function.file, at->line) : NULL;
    bool is_same_statement = statement ? text_equals(statement, saved->statement) : old->line == at->line;
    free(statement);
    if (!is_same_function || !old->file || !text_equals(path_name(old->file), path_name(function.file)))
        return is_same_statement && statement ? RENAMED_COST : NO_MATCH;
    return (is_same_statement ? 0 : OTHER_STATEMENT_COST) + cost_of_distance(old->line, at->line) / 2;
}

static double cost_of_point(const struct choice *choice, const struct choice_anchor *saved,
                            enum point_kind kind) {
    unsigned needs = choice->pc.module ? 0 : choice_rows[choice->kind].needs_event;
    bool allocates = kind == POINT_MALLOC || kind == POINT_PYMEM || kind == POINT_OBJECT;
    if (text_equals(saved->point, point_kind_name(kind)))
        return 0;
    if ((needs & EVENT_COLLECTS) ? kind != POINT_OBJECT : (needs & EVENT_ALLOCATES) && !allocates)
        return NO_MATCH;
    return saved->point ? OTHER_POINT_COST : 0;
}

static void offer_visits(struct candidates *candidates, struct candidate candidate, long saved,
                         uint32_t last) {
    long from = saved > NEARBY_VISITS ? saved - NEARBY_VISITS : 1,
         to = saved > 0 ? saved + NEARBY_VISITS : GUESSED_VISITS;
    for (long visit = from; visit <= to; visit++) {
        struct candidate near = candidate;
        near.anchor.visit = (uint32_t)visit;
        near.cost += OTHER_VISIT_COST *
                     (saved > 0 ? (double)labs(visit - saved) : (double)(visit - 1) / GUESSED_VISITS);
        // With the other choices in their places, the run may get further than this one did.
        if (visit <= last || visit == saved)
            offer(candidates, near);
    }
    candidate.anchor.visit = last;
    candidate.cost += OTHER_VISIT_COST * (NEARBY_VISITS + 1);
    offer(candidates, candidate);
}

// Offers `choice` at each scheduling point that is like the saved one.
static void survey_points(const struct surveyor *surveyor, const struct choice_anchor *saved,
                          const struct choice *choice, struct candidates *into) {
    const struct anchor_log *log = &surveyor->channel->anchors;
    // Python code says where the interpreter is, and its own functions differ from version to version.
    bool needs_caller = !choice->pc.module && saved->caller.count && frame_matters(saved->caller.items) &&
                        (!saved->python.count || !frame_is_cpython(saved->caller.items));
    for (uint32_t i = 0; i < log->visited_count && i < MAX_LOCATIONS; i++) {
        const struct anchor *visited = &log->visited[i];
        double cost = cost_of_point(choice, saved, visited->at.kind) +
                      (visited->at.thread == choice->thread ? 0 : OTHER_THREAD_COST);
        if (cost >= OTHER_POINT_COST + OTHER_THREAD_COST)
            continue;
        double python = cost_of_python(surveyor, saved, &visited->at);
        const struct raw_module *module = channel_module(surveyor->channel, visited->at.caller.module);
        if (python == NO_MATCH &&
            (!needs_caller || !module || !is_same_binary(module->path, saved->caller.items->module)))
            continue;
        double caller =
            !saved->caller.count ? 0
            : module ? cost_of_code(surveyor, &saved->caller, module->path, visited->at.caller.offset - 1)
                     : NO_MATCH;
        if (python == NO_MATCH && caller == NO_MATCH)
            continue;
        cost += (python == NO_MATCH ? OTHER_STATEMENT_COST + 1 : python) +
                (caller == NO_MATCH ? OTHER_CALLER_COST : caller);
        offer_visits(into,
                     (struct candidate){on_thread(choice, visited->at.thread),
                                        {visited->at},
                                        cost,
                                        !needs_caller || caller != NO_MATCH},
                     saved->visit, visited->visit);
    }
}

// A case from before anchors has only the choice's stacks.
static struct choice_anchor anchor_of(const struct made_choice *made) {
    const struct thread_stacks *at = &made->at;
    size_t inlined = 0;
    while (inlined < at->native.count && at->native.items[inlined].inlined)
        inlined++;
    inlined += inlined < at->native.count; // The function that they were inlined in.
    return made->anchor ? *made->anchor
                        : (struct choice_anchor){.caller = {at->native.items, inlined},
                                                 .python = {at->python.items, at->python.count > 0}};
}

// The instruction is still there, so only the count of its visits may have moved.
static void survey_same_instruction(const struct surveyor *surveyor, const struct made_choice *made) {
    struct candidates *candidates = surveyor->candidates;
    struct choice choice = *candidates->saved;
    offer(candidates,
          (struct candidate){choice, .cost = made->anchor ? UNANCHORED_COST : 0, .is_in_place = true});
    if (!made->anchor || made->anchor->instruction_visit < 1)
        return;
    choice.step = (uint32_t)made->anchor->instruction_visit;
    choice.since = 0;
    survey_points(surveyor, made->anchor, &choice, candidates);
}

static void offer_instruction(const struct surveyor *surveyor, uint16_t thread, struct visit visit,
                              bool splits, double extra) {
    const struct choice *saved = surveyor->candidates->saved;
    const struct stack *frames = &surveyor->candidates->made->at.native;
    const struct raw_module *module = visit.nth ? channel_module(surveyor->channel, visit.pc.module) : NULL;
    if (!module || !is_same_binary(module->path, frames->items->module))
        return;
    double cost = cost_of_code(surveyor, frames, module->path, visit.pc.offset);
    struct choice choice = on_thread(saved, thread);
    choice.pc = visit.pc, choice.step = visit.nth, choice.since = visit.since;
    if (saved->kind == CHOICE_PAUSE)
        choice.value = (uint16_t)(choice_hold_ms(saved) | (splits ? PAUSE_SPLITS : 0));
    extra += (thread == saved->thread ? 0 : OTHER_THREAD_COST) +
             OTHER_VISIT_COST * fabs(log2((double)visit.nth / fmax(saved->step, 1)));
    offer(surveyor->candidates, (struct candidate){choice, .cost = extra + fmin(cost, OTHER_FUNCTION_COST),
                                                   .is_in_place = cost != NO_MATCH});
}

static void survey_trace(const struct surveyor *surveyor) {
    const struct channel *channel = surveyor->channel;
    const struct choice *saved = surveyor->candidates->saved;
    for (uint32_t i = 0; i < channel_conflict_count(channel); i++) {
        const struct conflict *conflict = &channel->conflicts[i];
        if (conflict->flags & ACCESS_SPLITS)
            offer_instruction(surveyor, conflict->thread, conflict->first, true, 0);
        offer_instruction(surveyor, conflict->thread, conflict->first, false, 0);
        offer_instruction(surveyor, conflict->thread, conflict->next, false, 0);
        offer_instruction(surveyor, conflict->other_thread, conflict->second, false, 0);
        offer_instruction(surveyor, conflict->other_thread, conflict->after_second, false, 0);
    }
    for (uint32_t i = 0; i < channel->result.instruction_count && i < MAX_INSTRUCTIONS; i++)
        offer_instruction(surveyor, channel->instructions[i].thread,
                          (struct visit){channel->instructions[i].pc, saved->step}, false, 0);
}

// A race that has been fixed shows in no trace, and the choice can still act at its line.
static void survey_lines(const struct surveyor *surveyor, const struct raw_module *module,
                         const struct frame *own) {
    const struct choice *saved = surveyor->candidates->saved;
    struct visit visit = {
        {module->id, (uint32_t)symbols_start_of(surveyor->symbols, module->path, own->function)}, 1};
    if (visit.pc.offset)
        offer_instruction(surveyor, saved->thread, visit, false, OTHER_STATEMENT_COST);
    Dwarf *dwarf = own->file ? symbols_dwarf(surveyor->symbols, module->path) : NULL;
    Dwarf_Die unit;
    for (Dwarf_CU *next = NULL; dwarf && dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Lines *lines;
        size_t count;
        for (size_t i = 0; dwarf_getsrclines(&unit, &lines, &count) == 0 && i < count; i++) {
            Dwarf_Line *row = dwarf_onesrcline(lines, i);
            Dwarf_Addr address;
            bool is_end;
            int line;
            const char *file = dwarf_linesrc(row, NULL, NULL);
            if (dwarf_lineno(row, &line) != 0 || abs(line - own->line) > FAR_LINES || !file ||
                !text_equals(path_name(file), path_name(own->file)) || dwarf_lineaddr(row, &address) != 0 ||
                dwarf_lineendsequence(row, &is_end) != 0 || is_end ||
                cost_of_code(surveyor, &surveyor->candidates->made->at.native, module->path, address) ==
                    NO_MATCH)
                continue;
            visit.pc.offset = (uint32_t)address;
            offer_instruction(surveyor, saved->thread, visit, false, LINE_START_COST);
        }
    }
}

static void survey_rebuilt_instruction(const struct surveyor *surveyor, const struct stack *frames) {
    const struct channel *channel = surveyor->channel;
    const struct frame *own = story_frame(frames);
    if (channel->request.mode != MODE_TRACE_CONFLICTS && channel->request.mode != MODE_TRACE_INSTRUCTIONS)
        return;
    survey_trace(surveyor);
    for (uint32_t i = 0; own && own->function && i < channel->result.module_count && i < MAX_MODULES; i++) {
        const struct raw_module *module = channel_module(channel, channel->modules[i].id);
        if (module && is_same_binary(module->path, own->module) &&
            is_same_binary(module->path, frames->items->module))
            survey_lines(surveyor, module, own);
    }
}

bool candidates_need_trace(const struct candidates *candidates, const struct channel *channel) {
    return candidates->saved->pc.module && channel->result.module_count &&
           !channel_module(channel, candidates->saved->pc.module);
}

void candidates_add(struct candidates *candidates, const struct driver *driver, struct symbols *symbols) {
    const struct surveyor surveyor = {candidates, driver, driver->channel, symbols};
    const struct choice *saved = candidates->saved;
    const struct made_choice *made = candidates->made;
    bool has_place = made && (made->anchor || made->at.native.count || made->at.python.count);
    if (!has_place) { // It has no step, or acts when its thread starts.
        offer(candidates, (struct candidate){*saved, .is_in_place = true});
    } else if (!saved->pc.module) {
        struct choice_anchor anchor = anchor_of(made);
        struct choice choice = *saved;
        choice.step = 0;
        survey_points(&surveyor, &anchor, &choice, candidates);
    } else if (!candidates_need_trace(candidates, driver->channel)) {
        survey_same_instruction(&surveyor, made);
    } else if (made->at.native.count) {
        survey_rebuilt_instruction(&surveyor, &made->at.native);
    }
}
