// Gathers what a campaign tested: the interpreter, the target's own functions that ran, and the conflicts
// among them that no lock covered.
#include "campaign/campaign_state.h"

#include "finding/rivals.h"
#include "finding/run_stacks.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

#define TRACE_SECONDS 1.0

static const char *path_of(const struct campaign *campaign, uint32_t module) {
    VEC_EACH (binary, &campaign->binaries)
        if (binary->id == module)
            return binary->path;
    return NULL;
}

static bool is_own(const struct campaign *campaign, uint32_t module) {
    VEC_EACH (binary, &campaign->binaries)
        if (binary->id == module)
            return binary->is_own;
    return false;
}

bool tested_is_own_binary(const struct campaign *campaign, const char *path) {
    VEC_EACH (binary, &campaign->binaries)
        if (binary->is_own && text_equals(path_name(binary->path), path_name(path)))
            return true;
    return false;
}

// Native code that did not come with the system, the interpreter or Jostle. An environment's own lib/ holds
// what the interpreter needs, such as OpenSSL.
static bool is_own_binary(const struct channel *channel, const struct raw_module *module) {
    const char *path = module->path;
    if (module == channel->modules)
        return !channel->abilities.python;
    bool is_installed =
        strstr(path, "/lib/lib") || text_starts_with(path, "/usr/lib") || text_starts_with(path, "/lib");
    bool is_jostles = module->is_runtime || strstr(path, "/lib/jostle/bundled/");
    return !is_jostles && strchr(path, '/') && !channel_is_cpython(channel, path) &&
           (strstr(path, "-packages/") || !is_installed);
}

bool tested_take_binaries(struct campaign *campaign, const struct channel *channel) {
    bool has_own = false;
    for (uint32_t i = 0; i < channel->result.module_count && i < MAX_MODULES; i++) {
        const struct raw_module *module = &channel->modules[i];
        if (!memchr(module->path, 0, sizeof module->path))
            continue;
        has_own |= is_own_binary(channel, module);
        if (!path_of(campaign, module->id))
            VEC_PUSH(
                &campaign->binaries,
                (struct loaded_binary){module->id, is_own_binary(channel, module),
                                       module->path[0] == '/'
                                           ? xstrdup(module->path)
                                           : text_format("%s/%s", campaign->target->folder, module->path)});
    }
    return has_own;
}

static bool is_watched(const struct campaign *campaign, struct module_pc pc, unsigned flags) {
    return campaign->target->focus.count ? flags & ACCESS_FOCUS : is_own(campaign, pc.module);
}

void tested_take_conflicts(struct campaign *campaign, const struct channel *channel) {
    for (uint32_t i = 0; i < channel_conflict_count(channel); i++) {
        const struct conflict *conflict = &channel->conflicts[i];
        struct module_pc first = conflict->first.pc, second = conflict->second.pc;
        if (!conflict_is_unlocked(conflict) || !is_watched(campaign, first, conflict->flags) ||
            !is_watched(campaign, second, conflict->other_flags))
            continue;
        campaign->summary.unlocked_in_window |= (conflict->flags | conflict->other_flags) & ACCESS_AIMED;
        if (!counter_add(&campaign->unlocked_pairs, hash_word(first.offset) + hash_word(second.offset)))
            VEC_PUSH(&campaign->unlocked, (struct pc_pair){first, second});
    }
}

// "keys (recent.c:57)". Of inlined calls, the innermost that is not from a header.
static char *describe_pc(const struct campaign *campaign, struct module_pc pc) {
    const char *path = path_of(campaign, pc.module);
    struct stack stack = {0};
    if (path)
        symbols_resolve(campaign->symbols, path, pc.offset, &stack);
    const struct frame *frame = stack.items;
    while (frame && frame + 1 < stack.items + stack.count && text_ends_with(frame->file, ".h"))
        frame++;
    char *text = frame && frame->function ? xstrdup(frame->function)
                                          : text_format("%s+%#x", path ? path_name(path) : "?", pc.offset);
    if (frame && frame->file && frame->line)
        text_append(&text, " (%s:%d)", path_name(frame->file), frame->line);
    stack_free(&stack);
    return text;
}

static void describe_conflicts(struct campaign *campaign, struct tested *tested) {
    VEC_EACH (pair, &campaign->unlocked) {
        if (tested->unlocked_conflicts.count == MAX_LISTED_CONFLICTS) {
            summary_count_loss(campaign, LIMIT_LISTED_CONFLICTS, 1);
            continue;
        }
        char *first = describe_pc(campaign, pair->first), *second = describe_pc(campaign, pair->second);
        bool is_in_order = strcmp(first, second) <= 0;
        char *text = text_format("%s and %s", is_in_order ? first : second, is_in_order ? second : first);
        if (!words_hold(&tested->unlocked_conflicts, text))
            words_add(&tested->unlocked_conflicts, text);
        free(first);
        free(second);
        free(text);
    }
}

void tested_take_interpreter(struct campaign *campaign, const struct abilities *abilities) {
    struct tested *tested = &campaign->summary.record.tested;
    if (!abilities->python)
        return;
    if (!tested->python) {
        tested->python = text_format("%.*s", (int)sizeof abilities->version, abilities->version);
        tested->executable = xstrdup(campaign->target->python);
        tested->is_free_threaded = abilities->free_threaded;
    }
    if (tested->gil != MAYBE_TRUE)
        tested->gil = abilities->free_threaded && !abilities->gil_is_on ? MAYBE_FALSE : MAYBE_TRUE;
    if (abilities->gil_is_on && abilities->gil_enabled_by[0] && !tested->gil_enabled_by)
        tested->gil_enabled_by =
            text_format("%.*s", (int)sizeof abilities->gil_enabled_by, abilities->gil_enabled_by);
}

void tested_take_functions(struct campaign *campaign, const struct channel *channel) {
    for (uint32_t i = 0; i < channel_focus_function_count(channel); i++) {
        struct focus_function function = channel->focus_functions[i];
        if (campaign->target->focus.count || is_own(campaign, function.start.module))
            VEC_PUSH(&campaign->functions, function);
    }
}

// A function without a scheduling point shows only in a trace.
void tested_trace_functions(struct campaign *campaign, struct driver *driver) {
    bool has_own = campaign->target->focus.count;
    VEC_EACH (binary, &campaign->binaries)
        has_own |= binary->is_own;
    if (!has_own || !driver->channel->abilities.can_preempt)
        return;
    driver_begin_run(
        driver, &(struct plan){0},
        (struct request){.mode = MODE_TRACE_INSTRUCTIONS, .explain = true, .seconds = TRACE_SECONDS});
    while (driver->state == DRIVER_RUNNING && !drivers_interrupted)
        drivers_wait(driver, 1, TRACE_SECONDS);
    tested_take_binaries(campaign, driver->channel);
}

static int by_text(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

// Code that a build copies into the target's binary: instrumentation, and the functions of CPython's headers.
static bool is_borrowed(const struct frame *frame) {
    return text_starts_with(frame->function, "__sanitizer_") ||
           (frame->file && strstr(frame->file, "/include/python3"));
}

static void list_functions(const struct campaign *campaign, enum focus_use use, struct words *names) {
    struct counter listed = {0};
    VEC_EACH (function, &campaign->functions) {
        const char *path = path_of(campaign, function->start.module);
        struct stack stack = {0};
        if (path && (function->flags & use))
            symbols_resolve(campaign->symbols, path, function->start.offset, &stack);
        const struct frame *frame = stack.count ? &stack.items[stack.count - 1] : NULL;
        char *name = frame && !is_borrowed(frame) ? frame_name(frame) : NULL;
        if (name && !counter_add(&listed, hash_text(name)))
            words_add(names, name);
        free(name);
        stack_free(&stack);
    }
    counter_free(&listed);
    if (names->count)
        qsort((void *)names->items, names->count, sizeof *names->items, by_text);
}

void tested_finish(struct campaign *campaign) {
    struct tested *tested = &campaign->summary.record.tested;
    const struct search_progress *progress = &campaign->summary.progress;
    tested->leads = (struct lead_counts){(long)progress->leads_tried, (long)progress->leads_left};
    losses_add(&tested->losses, &progress->losses);
    if (campaign->options.match)
        losses_add(&tested->losses, &campaign->options.match->losses);
    list_functions(campaign, FOCUS_RAN, &tested->functions.ran);
    list_functions(campaign, FOCUS_AT_ONCE, &tested->functions.concurrent);
    describe_conflicts(campaign, tested);
}

void tested_free_state(struct campaign *campaign) {
    VEC_EACH (binary, &campaign->binaries)
        free(binary->path);
    VEC_FREE(&campaign->binaries);
    VEC_FREE(&campaign->functions);
    VEC_FREE(&campaign->unlocked);
    counter_free(&campaign->unlocked_pairs);
}
