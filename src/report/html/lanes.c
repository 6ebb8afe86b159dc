// The swim-lane picture. Across is in percent and down is in pixels, so it fits any width and its text keeps
// its size.
#include "report/escape.h"
#include "report/html/html.h"
#include "report/html/lane_layout.h"
#include "util/text.h"

enum { LANE_HEIGHT = 30, BAR_HEIGHT = 12, TOP = 16, PIXELS_PER_UNIT = 8 };

static int lane_middle(size_t lane) {
    return TOP + (int)lane * LANE_HEIGHT + LANE_HEIGHT / 2;
}

static void draw_line(FILE *out, const char *class_name, double x1, int y1, double x2, int y2) {
    markup_print(out, "<line class=\"%s\" x1=\"%.2f%%\" y1=\"%d\" x2=\"%.2f%%\" y2=\"%d\"/>", class_name, x1,
                 y1, x2, y2);
}

static bool ends_in(const struct column *column, enum turn_end end) {
    return column->turn && column->turn->end == end;
}

// From the end of a turn to the thread's next one, or to a gap, past which nothing is known.
static void draw_pause(FILE *out, const struct lane_layout *layout, const struct column *column) {
    const struct column *next = column + 1, *end = layout->columns.items + layout->columns.count;
    if (column->lane == layout->lanes || !(ends_in(column, TURN_BLOCK) || ends_in(column, TURN_SWITCH)))
        return;
    while (next < end && next->turn && next->lane != column->lane)
        next++;
    int y = lane_middle(column->lane);
    char *class_name = text_format("%s c%d", ends_in(column, TURN_BLOCK) ? "waiting" : "stopped",
                                   thread_colour(layout->threads[column->lane]));
    draw_line(out, class_name, column->left + column->width, y, next < end ? next->left : 100, y);
    free(class_name);
}

static void draw_turn(FILE *out, const struct lane_layout *layout, const struct column *column) {
    long thread = column->turn->thread;
    int y = lane_middle(column->lane);
    double right = column->left + column->width;
    const struct column *next = column + 1;
    draw_pause(out, layout, column);
    if (next < layout->columns.items + layout->columns.count && next->turn && next->lane != column->lane)
        draw_line(out, "handover", right, y, right, lane_middle(next->lane));
    const char *ending = ends_in(column, TURN_BLOCK)     ? ", then waits"
                         : ends_in(column, TURN_SWITCH)  ? ", then is switched out"
                         : ends_in(column, TURN_EXIT)    ? ", then ends"
                         : ends_in(column, TURN_FAILURE) ? ", then fails"
                                                         : "";
    markup_print(out,
                 "<rect class=\"turn c%d\" x=\"%.2f%%\" y=\"%d\" width=\"%.2f%%\" height=\"%d\" rx=\"2\">"
                 "<title>%s runs %s%s</title></rect>\n",
                 thread_colour(thread), column->left, y - BAR_HEIGHT / 2, column->width, BAR_HEIGHT,
                 thread_name(thread).text, count_text(column->turn->steps, "step").text, ending);
    if (ends_in(column, TURN_EXIT))
        draw_line(out, "exit", right, y - 9, right, y + 9);
}

static void draw_gap(FILE *out, const struct column *column, int height) {
    struct short_text count = count_text((long)column->skipped, "");
    markup_print(
        out,
        "<g class=\"gap\"><title>%s turns left out</title><rect x=\"%.2f%%\" y=\"%d\" width=\"%.2f%%\" "
        "height=\"%d\"/><text x=\"%.2f%%\" y=\"11\">+%s</text></g>\n",
        count.text, column->left, TOP, column->width, height - TOP, column->left + column->width / 2,
        count.text);
}

// Centred on the origin. The number is the mark's position in the key under the picture.
static void draw_symbol(FILE *out, const struct lane_mark *mark, size_t number) {
    markup_print(out,
                 mark->is_switch
                     ? "<g class=\"switch\"><circle r=\"9\"/><text>%zu</text></g>"
                     : "<g class=\"fault\"><path d=\"M0-12 12 0 0 12-12 0z\"/><text>%zu</text></g>",
                 number);
}

static const char FAILURE_SYMBOL[] =
    "<g class=\"failure\"><circle r=\"9\"/><path d=\"M-4-4 4 4M-4 4 4-4\"/></g>";

static void draw_marks(FILE *out, const struct lane_layout *layout, const struct column *column) {
    size_t count = 0, placed = 0;
    bool last_ends_turn = false;
    for (size_t index = 0; index < layout->mark_count; index++)
        if (layout->marks[index].turn == column->index) {
            count++;
            last_ends_turn = layout->marks[index].is_switch && !ends_in(column, TURN_FAILURE);
        }
    for (size_t index = 0; index < layout->mark_count; index++) {
        if (layout->marks[index].turn != column->index)
            continue;
        double along = (double)++placed / (double)(count + !last_ends_turn);
        markup_print(out, "<svg x=\"%.2f%%\" y=\"%d\">", column->left + column->width * along,
                     lane_middle(column->lane));
        draw_symbol(out, &layout->marks[index], index + 1);
        fputs("</svg>\n", out);
    }
    if (ends_in(column, TURN_FAILURE))
        fprintf(out, "<svg x=\"%.2f%%\" y=\"%d\">%s</svg>\n", column->left + column->width,
                lane_middle(column->lane), FAILURE_SYMBOL);
}

static void draw_picture(FILE *out, const struct lane_layout *layout) {
    size_t lanes = layout->lanes + (layout->threads_sharing > 0);
    int height = TOP + (int)lanes * LANE_HEIGHT;
    fputs("<div class=\"lanes\"><div class=\"names\">", out);
    for (size_t lane = 0; lane < layout->lanes; lane++) {
        fputs("<div>", out);
        html_thread_chip(out, layout->threads[lane]);
        fputs("</div>", out);
    }
    if (layout->threads_sharing)
        markup_print(out, "<div><small>%zu more</small></div>", layout->threads_sharing);
    markup_print(
        out,
        "</div><div class=\"scroll\" tabindex=\"0\"><svg role=\"img\" aria-label=\"Which thread ran when\" "
        "height=\"%d\" style=\"min-width:%dpx\">\n",
        height, (int)(layout->units * PIXELS_PER_UNIT));
    for (size_t lane = 0; lane < lanes; lane++)
        draw_line(out, "lane", 0, lane_middle(lane), 100, lane_middle(lane));
    VEC_EACH (column, &layout->columns) {
        if (column->turn)
            draw_turn(out, layout, column);
        else
            draw_gap(out, column, height);
    }
    VEC_EACH (column, &layout->columns)
        if (column->turn)
            draw_marks(out, layout, column);
    fputs("</svg></div></div>\n", out);
}

static void write_key(FILE *out, const struct lane_layout *layout) {
    static const char symbol_start[] = "<li><svg viewBox=\"-12 -12 24 24\" width=\"24\" height=\"24\">";
    fputs("<ul class=\"key\">\n", out);
    for (size_t index = 0; index < layout->mark_count; index++) {
        const struct lane_mark *mark = &layout->marks[index];
        struct story_row row = story_row_make(&mark->choice->at, mark->choice->text);
        fputs(symbol_start, out);
        draw_symbol(out, mark, index + 1);
        markup_print(out,
                     "</svg><div><span class=\"tag\">%s</span> %s %s%s<code>%s</code> <span "
                     "class=\"place\">%s</span></div></li>\n",
                     mark->choice->lever == LEVER_NONE ? "choice" : lever_name(mark->choice->lever),
                     thread_name(row.thread).text, row.text, *row.function ? " in " : "", row.function,
                     row.place);
        story_row_free(&row);
    }
    VEC_EACH (column, &layout->columns)
        if (ends_in(column, TURN_FAILURE))
            fprintf(out, "%s%s</svg><div>%s fails</div></li>\n", symbol_start, FAILURE_SYMBOL,
                    thread_name(column->turn->thread).text);
    if (layout->choices_unmarked)
        markup_print(out, "<li class=\"more\">%s not marked; jostle shrink may remove them</li>\n",
                     count_text((long)layout->choices_unmarked, "more choice").text);
    fputs("</ul>\n", out);
}

void html_lanes(FILE *out, const struct finding *finding) {
    struct lane_layout layout;
    lane_layout_make(finding, &layout);
    if (layout.columns.count) {
        fputs("<h4>Threads</h4>\n<figure class=\"timeline\">", out);
        draw_picture(out, &layout);
        fputs("<figcaption><p class=\"legend\"><span><i class=\"running\"></i>runs</span>"
              "<span><i class=\"stopped\"></i>could run</span><span><i class=\"waiting\"></i>waits</span>"
              "<span><i class=\"exit\"></i>ends</span><span>Lengths are steps, on a log scale.</span>",
              out);
        bool has_gap = layout.columns.count < finding->timeline.count;
        fputs(has_gap ? "<span>A shaded band stands for the turns left out.</span></p>\n" : "</p>\n", out);
        write_key(out, &layout);
        fputs("</figcaption></figure>\n", out);
    }
    lane_layout_free(&layout);
}
