#include "finding/anchors.h"

#include "finding/statement.h"
#include "util/text.h"

#include <string.h>

// Cases store these names.
static const char *const point_names[] = {
    [POINT_SYNC] = "sync",         [POINT_WOKE] = "woke",     [POINT_GIL_DROP] = "gil-drop",
    [POINT_GIL_TAKE] = "gil-take", [POINT_MALLOC] = "malloc", [POINT_PYMEM] = "pymem",
    [POINT_OBJECT] = "object",     [POINT_FREE] = "free",     [POINT_ACCESS] = "access",
    [POINT_CLOCK] = "clock"};

const char *point_kind_name(enum point_kind kind) {
    return kind < COUNT_OF(point_names) ? point_names[kind] : NULL;
}

const struct raw_module *channel_module(const struct channel *channel, uint32_t id) {
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++)
        if (channel->modules[i].id == id &&
            memchr(channel->modules[i].path, 0, sizeof channel->modules[i].path))
            return &channel->modules[i];
    return NULL;
}

struct python_function anchor_function(const struct channel *channel, uint32_t hash) {
    struct python_function found = {0};
    for (uint32_t i = 0; hash && i < channel->anchors.function_count && i < MAX_LOCATED_FUNCTIONS; i++)
        if (channel->anchors.functions[i].hash == hash)
            found = channel->anchors.functions[i];
    found.name[sizeof found.name - 1] = found.file[sizeof found.file - 1] = '\0';
    return found;
}

static const struct reached_anchor *find_reached(const struct channel *channel, size_t index) {
    for (uint32_t i = 0; channel->request.explain && i < channel->anchors.reached_count && i < MAX_CHOICES;
         i++)
        if (channel->anchors.reached[i].index == index)
            return &channel->anchors.reached[i];
    return NULL;
}

struct choice_anchor *anchor_describe(const struct driver *driver, struct symbols *symbols, size_t index) {
    const struct reached_anchor *reached = find_reached(driver->channel, index);
    if (!reached || !reached->anchor.visit)
        return NULL;
    const struct location *at = &reached->anchor.at;
    const struct raw_module *module = channel_module(driver->channel, at->caller.module);
    struct python_function function = anchor_function(driver->channel, at->function);
    struct choice_anchor *anchor = xalloc(sizeof *anchor);
    *anchor = (struct choice_anchor){.point = xstrdup(point_kind_name(at->kind)),
                                     .visit = reached->anchor.visit,
                                     .instruction_visit = reached->nth,
                                     .statement = statement_at(driver, function.file, at->line)};
    if (module)
        symbols_resolve(symbols, module->path, at->caller.offset - 1, &anchor->caller);
    if (function.hash)
        VEC_PUSH(&anchor->python, (struct frame){.function = xstrdup(function.name),
                                                 .file = xstrdup(function.file),
                                                 .line = at->line});
    return anchor;
}

bool anchors_run(struct runner *runner, struct plan *plan, const struct anchor *anchors, enum run_mode mode,
                 struct outcome *outcome, struct error *error) {
    struct driver *driver = runner->driver;
    *outcome = (struct outcome){.verdict = VERDICT_LOST};
    if (driver->state == DRIVER_STOPPED) {
        driver_stop(driver);
        if (!driver_start(driver, runner->target, 0, error))
            return false;
    }
    if (!driver_await_ready(driver, error))
        return false;
    size_t count = anchors ? plan->choices.count : 0;
    driver->channel->anchors.wanted_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) {
        struct choice *choice = &plan->choices.items[i];
        driver->channel->anchors.wanted[i] = anchors[i];
        if (anchors[i].visit)
            *(choice->pc.module ? &choice->since : &choice->step) = STEP_AT_ANCHOR;
    }
    bool ran = runner_run(runner, plan, (struct request){.mode = mode, .explain = true}, outcome, error);
    if (!driver->channel)
        return false;
    driver->channel->anchors.wanted_count = 0;
    for (size_t i = 0; ran && i < count; i++) {
        struct choice *choice = &plan->choices.items[i];
        const struct reached_anchor *reached = anchors[i].visit ? find_reached(driver->channel, i) : NULL;
        if (reached && choice->pc.module) {
            choice->since = reached->step;
            choice->step = reached->nth;
        } else if (reached) {
            choice->step = reached->step;
        }
    }
    return ran;
}

const struct made_choice *finding_choice(const struct finding *finding, const struct choice *choice) {
    VEC_EACH (made, &finding->choices)
        if (made->kind == choice->kind && made->at.thread == choice->thread && made->step == choice->step &&
            made->at_instruction == (choice->pc.module != 0) &&
            (!choice->pc.module || !made->at.native.count ||
             made->at.native.items->offset == choice->pc.offset))
            return made;
    return NULL;
}
