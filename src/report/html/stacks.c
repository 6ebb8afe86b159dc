#include "report/escape.h"
#include "report/html/html.h"
#include "report/sections.h"
#include "report/stack_view.h"

// How much of a finding's stacks the page holds. jostle explain has the rest.
enum { MOST_OPEN_SECTIONS = 6, MOST_SECTIONS = 40, MOST_ROWS = 60, MOST_COMPACT_ROWS = 12 };

static void write_row(FILE *out, const struct stack_row *row) {
    const char *repeats = row->repeats ? " repeats" : "";
    if (!row->frame) {
        markup_print(out, "<li class=\"more%s\">%s</li>", repeats, row->note);
        return;
    }
    char *name = frame_label(row->frame), *place = frame_place(row->frame, false);
    char *path = frame_place(row->frame, true);
    markup_print(
        out, "<li class=\"frame%s%s\"><code>%s</code> <span class=\"place\" title=\"%s\">%s%s</span></li>",
        repeats, row->minor ? " minor" : "", name, path, place, row->frame->inlined ? " (inlined)" : "");
    free(name);
    free(place);
    free(path);
}

static size_t count_frames(const struct stack_view *view) {
    size_t count = 0;
    VEC_EACH (row, &view->rows)
        count += row->frame != NULL;
    return count;
}

static void write_rows(FILE *out, const char *class_name, const struct stack_view *view, size_t limit) {
    markup_print(out, "<ol class=\"%s\">", class_name);
    for (size_t index = 0; index < view->rows.count && index < limit; index++)
        write_row(out, &view->rows.items[index]);
    if (view->rows.count > limit)
        markup_print(out, "<li class=\"more\">%s</li>",
                     count_text((long)(view->rows.count - limit), "more row").text);
    fputs("</ol>\n", out);
}

static void write_stack(FILE *out, const char *language, const struct stack *frames, bool compact) {
    struct stack_view view;
    stack_view_make(frames, REPORT_FULL, &view);
    if (view.rows.count) {
        markup_print(out, "<div class=\"stack\"><h6>%s</h6>", language);
        write_rows(out, "folded", &view, compact ? MOST_COMPACT_ROWS : MOST_ROWS);
        if (!compact && count_frames(&view) < view.stack.count) {
            struct stack_view whole;
            stack_view_make(frames, REPORT_EVERYTHING, &whole);
            markup_print(out, "<details class=\"whole\"><summary>all %s</summary>",
                         count_text((long)view.stack.count, "frame").text);
            write_rows(out, "unfolded", &whole, MOST_ROWS * 2);
            fputs("</details>", out);
            stack_view_free(&whole);
        }
        fputs("</div>\n", out);
    }
    stack_view_free(&view);
}

static void write_section(FILE *out, const struct section *section, bool compact) {
    markup_print(out, "<section class=\"stacks c%d\"><h5>%s</h5><div>", thread_colour(section->at->thread),
                 section->title);
    write_stack(out, "native", &section->at->native, compact);
    write_stack(out, "Python", &section->at->python, compact);
    fputs("</div></section>\n", out);
}

void html_stacks(FILE *out, const struct finding *finding, bool compact) {
    struct sections sections;
    sections_make(finding, REPORT_FULL, &sections);
    if (sections.count)
        fputs("<h4>Stacks</h4>\n", out);
    size_t open = 0;
    for (; open < sections.count && open < MOST_OPEN_SECTIONS && sections.items[open].explains; open++)
        write_section(out, &sections.items[open], compact);
    if (open < sections.count) {
        fputs("<details class=\"fold\"><summary>The other threads</summary>\n", out);
        size_t index = open, limit = compact ? MOST_OPEN_SECTIONS : MOST_SECTIONS;
        for (; index < sections.count && index < limit; index++)
            write_section(out, &sections.items[index], true);
        if (index < sections.count)
            markup_print(out, "<p class=\"more\"><code>jostle explain</code> shows %s.</p>",
                         count_text((long)(sections.count - index), "more stack").text);
        fputs("</details>\n", out);
    }
    sections_free(&sections);
}
