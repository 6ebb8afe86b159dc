#include "audit/collision.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>

bool conflict_is_bare(const struct conflict *conflict) {
    return !(
        (conflict->flags | conflict->other_flags) &
        (ACCESS_LOCKED | ACCESS_GUARDED | ACCESS_BOOKKEEPING | ACCESS_CHECKS | ACCESS_VAGUE | ACCESS_ATOMIC));
}

// A trace counts a thread's visits from its start or from a step, as it sees fit.
static bool is_visit(struct visit traced, struct visit wanted) {
    return pc_equals(traced.pc, wanted.pc) && traced.nth == wanted.nth &&
           (!traced.since || traced.since == wanted.since);
}

const struct conflict *collision_in(const struct channel *channel, const struct choice *pause,
                                    uint16_t other_thread, const struct visit *other) {
    for (uint32_t i = 0; channel->result.applied_count && i < channel_conflict_count(channel); i++) {
        const struct conflict *conflict = &channel->conflicts[i];
        if (conflict->other_thread == pause->thread &&
            is_visit(conflict->second, (struct visit){pause->pc, pause->step, pause->since}) &&
            conflict->thread == other_thread && (!other || is_visit(conflict->first, *other)) &&
            conflict_is_bare(conflict))
            return conflict;
    }
    return NULL;
}

struct side {
    char *text;
    bool has_lines, is_atomic;
};

static struct side describe_side(const struct channel *channel, struct module_pc pc, unsigned flags,
                                 struct symbols *symbols) {
    struct stack stack = {0};
    struct side side = {0};
    char *path = NULL;
    for (uint32_t i = 0; !path && i < channel->result.module_count && i < MAX_MODULES; i++)
        if (channel->modules[i].id == pc.module)
            path = text_format("%.*s", (int)sizeof channel->modules[i].path, channel->modules[i].path);
    if (path)
        symbols_resolve(symbols, path, pc.offset, &stack);
    const struct frame *shown = stack.items;
    VEC_EACH (frame, &stack) {
        side.has_lines |= frame->line > 0;
        side.is_atomic |= (frame->function && strcasestr(frame->function, "atomic")) ||
                          (frame->file && strstr(frame->file, "atomic"));
        shown = text_ends_with(shown->file, ".h") ? frame : shown;
    }
    side.text = text_format("%s in ", flags & ACCESS_WRITE ? "write" : "read");
    if (shown && shown->function)
        text_append(&side.text, "%s", shown->function);
    else
        text_append(&side.text, "%s+%#x", path ? path_name(path) : "?", pc.offset);
    if (shown && shown->file && shown->line)
        text_append(&side.text, " (%s:%d)", path_name(shown->file), shown->line);
    stack_free(&stack);
    free(path);
    return side;
}

char *collision_describe(const struct channel *channel, const struct conflict *conflict,
                         struct symbols *symbols) {
    struct side one = describe_side(channel, conflict->first.pc, conflict->flags, symbols),
                other = describe_side(channel, conflict->second.pc, conflict->other_flags, symbols);
    bool is_in_order = strcmp(one.text, other.text) <= 0;
    char *text = one.is_atomic && other.is_atomic
                     ? NULL
                     : text_format("%s and %s%s", is_in_order ? one.text : other.text,
                                   is_in_order ? other.text : one.text,
                                   one.has_lines && other.has_lines ? "" : ", unless both are atomic");
    free(one.text);
    free(other.text);
    return text;
}
