#include "report/stack_view.h"

#include "report/escape.h"
#include "util/files.h"
#include "util/text.h"

#include <inttypes.h>

enum { BRIEF_FRAMES = 8, MOST_NESTED_FOLDS = 4, LONGEST_NAME = 300 };

struct builder {
    struct stack_view *view;
    size_t first;  // the first frame that matters
    size_t hidden; // frames passed over since the last row
    size_t shown, limit;
    size_t cut; // frames past the limit
};

static bool is_minor(const struct frame *frame) {
    return !frame_matters(frame) || frame_is_call_machinery(frame);
}

// The library call that failed or blocked, such as memcpy or free, says something though it is not to blame.
static bool is_library_entry(const struct builder *builder, size_t index) {
    const struct frame *frame = &builder->view->stack.items[index];
    return index + 1 == builder->first && frame->function && !frame_is_signal(frame) &&
           !text_starts_with(frame->function, "jostle_") &&
           !(frame->module && text_starts_with(path_name(frame->module), "libjostle"));
}

static void add_note(struct builder *builder, char *note, bool repeats) {
    VEC_PUSH(&builder->view->rows, (struct stack_row){.note = note, .repeats = repeats});
}

static void note_gap(struct builder *builder, bool repeats) {
    size_t hidden = builder->hidden;
    if (hidden && builder->shown)
        add_note(builder, text_format("%zu frame%s hidden", hidden, hidden == 1 ? "" : "s"), repeats);
    builder->hidden = 0;
}

static void add_frames(struct builder *builder, size_t start, size_t end, bool repeats, bool keep_minor) {
    for (size_t index = start; index < end; index++) {
        const struct frame *frame = &builder->view->stack.items[index];
        bool minor = is_minor(frame) && index != builder->first;
        bool under_handler = frame_is_signal(frame) && index > builder->first;
        if (minor && !keep_minor && !under_handler && !is_library_entry(builder, index)) {
            builder->hidden++;
        } else if (builder->shown == builder->limit) {
            builder->cut++;
        } else {
            note_gap(builder, repeats);
            VEC_PUSH(&builder->view->rows,
                     (struct stack_row){.frame = frame, .repeats = repeats, .minor = minor});
            builder->shown++;
        }
    }
}

static bool all_minor(const struct frame *frames, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (!is_minor(&frames[index]))
            return false;
    return true;
}

static void add_cycle(struct builder *builder, size_t start, const struct recursion *recursion) {
    size_t length = recursion->length, total = length * recursion->repeats;
    bool is_machinery = all_minor(builder->view->stack.items + start, length);
    // The interpreter's own recursion is worth showing when it is most of the stack, as in an overflow.
    if (is_machinery && total * 2 < builder->view->stack.count) {
        add_frames(builder, start, start + total, false, false);
    } else if (builder->shown == builder->limit) {
        builder->cut += total;
    } else {
        note_gap(builder, false);
        char *heading = text_format("%zu times over (%zu frames):", recursion->repeats, total);
        VEC_PUSH(&builder->view->rows, (struct stack_row){.note = heading, .repeats = true, .heading = true});
        add_frames(builder, start, start + length, true, is_machinery);
        if (!builder->cut)
            note_gap(builder, true);
    }
}

static void add_folded(struct builder *builder, size_t start, size_t end, int folds_left) {
    if (start == end)
        return;
    struct stack part = {.items = builder->view->stack.items + start, .count = end - start};
    struct recursion recursion;
    if (!folds_left || !stack_find_recursion(&part, &recursion)) {
        add_frames(builder, start, end, false, false);
        return;
    }
    size_t cycle = start + recursion.start;
    add_folded(builder, start, cycle, folds_left - 1);
    add_cycle(builder, cycle, &recursion);
    add_folded(builder, cycle + recursion.length * recursion.repeats, end, folds_left - 1);
}

void stack_view_make(const struct stack *stack, enum report_detail detail, struct stack_view *view) {
    *view = (struct stack_view){*stack};
    struct builder builder = {
        .view = view,
        .first = stack_first_that_matters(&view->stack),
        .limit = detail == REPORT_BRIEF ? BRIEF_FRAMES : SIZE_MAX,
    };
    if (detail == REPORT_EVERYTHING)
        add_frames(&builder, 0, view->stack.count, false, true);
    else
        add_folded(&builder, 0, view->stack.count, MOST_NESTED_FOLDS);
    if (builder.cut)
        add_note(&builder, text_format("%zu more frame%s", builder.cut, builder.cut == 1 ? "" : "s"), false);
}

void stack_view_free(struct stack_view *view) {
    VEC_EACH (row, &view->rows)
        free(row->note);
    VEC_FREE(&view->rows);
}

static char *printable(char *text) {
    char *line = shorten(escape_line(text), LONGEST_NAME);
    free(text);
    return line;
}

static char *module_place(const struct frame *frame, bool whole_path) {
    if (!frame->module)
        return xstrdup("");
    char *place = whole_path ? xstrdup(frame->module) : module_untagged_name(frame->module);
    if (frame->offset)
        text_append(&place, "+0x%" PRIx64, frame->offset);
    return place;
}

char *frame_label(const struct frame *frame) {
    if (frame_is_signal(frame))
        return xstrdup("<signal handler called>");
    if (frame->function && *frame->function)
        return printable(xstrdup(frame->function));
    return frame->module ? printable(module_place(frame, false)) : xstrdup("??");
}

char *frame_place(const struct frame *frame, bool whole_path) {
    if (!frame->file || !*frame->file)
        return frame->function && !frame_is_signal(frame) ? printable(module_place(frame, whole_path))
                                                          : xstrdup("");
    const char *file = whole_path ? frame->file : path_name(frame->file);
    return printable(frame->line ? text_format("%s:%d", file, frame->line) : xstrdup(file));
}
