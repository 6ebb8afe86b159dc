#include "report/terminal.h"

#include "report/escape.h"
#include "report/sections.h"
#include "report/stack_view.h"
#include "report/wording.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

// A name wider than WIDEST_COLUMN pushes its own row along, not every row.
enum { WIDEST_COLUMN = 44, BRIEF_STORY_ROWS = 12, FULL_STORY_ROWS = 200 };

#define PLAIN ""
#define BOLD "1"
#define DIM "2"
#define ALARM "1;31"
#define WARNING "33"
#define PLACE "36"

struct printer {
    FILE *out;
    bool colour;
    enum report_detail detail;
};

static void put(const struct printer *printer, const char *style, const char *text) {
    if (printer->colour && *style && *text)
        fprintf(printer->out, "\033[%sm%s\033[0m", style, text);
    else
        fputs(text, printer->out);
}

struct cell {
    const char *style, *text;
    size_t width; // 0 leaves out an empty column
};

static void put_row(const struct printer *printer, const struct cell *cells, size_t count) {
    size_t gap = 0;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        size_t length = character_count(cell->text);
        if (length) {
            fprintf(printer->out, "%*s", (int)gap, "");
            put(printer, cell->style, cell->text);
            gap = 0;
        }
        if (length || cell->width)
            gap += 2 + (cell->width > length ? cell->width - length : 0);
    }
    fputc('\n', printer->out);
}

static void widen(size_t *width, const char *text) {
    size_t length = character_count(text);
    if (length > *width && length <= WIDEST_COLUMN)
        *width = length;
}

static void put_label(const struct printer *printer, const char *label) {
    put(printer, BOLD, label);
    fprintf(printer->out, "%*s", 8 - (int)strlen(label), "");
}

static void put_field(const struct printer *printer, const char *label, const char *style, const char *text) {
    if (!text)
        return;
    put_label(printer, label);
    put(printer, style, text);
    fputc('\n', printer->out);
}

static void put_escaped_field(const struct printer *printer, const char *label, const char *text) {
    char *line = text ? escape_line(text) : NULL;
    put_field(printer, label, PLAIN, line);
    free(line);
}

// A long story keeps its start and its end, where the failure is.
static void put_story(const struct printer *printer, const struct summary *summary) {
    size_t count = summary->story.count, limit = printer->detail == REPORT_BRIEF  ? BRIEF_STORY_ROWS
                                                 : printer->detail == REPORT_FULL ? FULL_STORY_ROWS
                                                                                  : count;
    size_t skipped = count > limit + 1 ? count - limit : 0, widths[4] = {0};
    VEC_EACH (row, &summary->story) {
        widen(&widths[0], thread_name(row->thread).text);
        widen(&widths[1], row->function);
        widen(&widths[2], row->place);
        widen(&widths[3], row->python);
    }
    for (size_t index = 0; index < count; index++) {
        if (skipped && index == limit / 3) {
            fprintf(printer->out, "        ... %zu more rows\n", skipped);
            index += skipped;
        }
        const struct story_row *row = &summary->story.items[index];
        struct short_text thread = thread_name(row->thread);
        struct cell cells[] = {{BOLD, thread.text, widths[0]},
                               {PLAIN, row->function, widths[1]},
                               {PLACE, row->place, widths[2]},
                               {PLACE, row->python, widths[3]},
                               {PLAIN, row->text, 0}};
        put_label(printer, index == 0 && !summary->needs ? "story" : "");
        put_row(printer, cells, COUNT_OF(cells));
    }
}

static void put_summary(const struct printer *printer, const struct finding *finding) {
    struct summary summary;
    summary_make(finding, &summary);
    put_label(printer, finding->rule ? "note" : "found");
    put(printer, ALARM, summary.headline);
    if (summary.seen) {
        fputs("    ", printer->out);
        put(printer, DIM, summary.seen);
    }
    fputc('\n', printer->out);
    put_field(printer, "", PLAIN, summary.message);
    put_field(printer, "status", WARNING, summary.status);
    put_field(printer, "needs", PLAIN, summary.needs);
    put_story(printer, &summary);
    if (!text_equals(finding->cause.identity, finding->signature))
        put_escaped_field(printer, "cause", finding->cause.identity);
    VEC_EACH (form, &finding->forms)
        put_escaped_field(printer, form == finding->forms.items ? "also as" : "", *form);
    put_field(printer, "memory", PLAIN, summary.memory);
    put_field(printer, "blame", PLAIN, summary.blame);
    put_field(printer, "replay", PLAIN, summary.replay);
    if (summary.stress_only) {
        put_field(printer, "replay", WARNING, STRESS_ONLY_WARNING);
        char *path = finding->folder ? escape_line(finding->folder) : NULL;
        put_field(printer, "case", PLAIN, path);
        free(path);
    }
    summary_free(&summary);
}

static void widen_for_frames(size_t *width, const struct stack_view *view) {
    VEC_EACH (row, &view->rows)
        if (row->frame) {
            char *name = frame_label(row->frame);
            widen(width, name);
            free(name);
        }
}

static void put_stack(const struct printer *printer, const char *language, const struct stack_view *view,
                      size_t width) {
    VEC_EACH (row, &view->rows) {
        fputs("  ", printer->out);
        const char *label = row == view->rows.items ? language : "";
        put(printer, DIM, label);
        fprintf(printer->out, "%*s%s", 8 - (int)strlen(label), "", row->repeats ? "| " : "");
        if (!row->frame) {
            put(printer, DIM, row->heading ? "" : "... ");
            put(printer, row->heading ? WARNING : DIM, row->note);
            fputc('\n', printer->out);
            continue;
        }
        char *name = frame_label(row->frame),
             *place = frame_place(row->frame, printer->detail != REPORT_BRIEF);
        struct cell cells[] = {{row->minor ? DIM : PLAIN, name, width},
                               {row->minor ? DIM : PLACE, place, 0},
                               {DIM, row->frame->inlined ? "(inlined)" : "", 0}};
        put_row(printer, cells, COUNT_OF(cells));
        free(name);
        free(place);
    }
}

static void put_section(const struct printer *printer, const struct section *section) {
    struct stack_view native, python;
    stack_view_make(&section->at->native, printer->detail, &native);
    stack_view_make(&section->at->python, printer->detail, &python);
    size_t width = 0;
    widen_for_frames(&width, &native);
    widen_for_frames(&width, &python);
    fputc('\n', printer->out);
    put(printer, BOLD, section->title);
    fputc('\n', printer->out);
    put_stack(printer, "native", &native, width);
    put_stack(printer, "Python", &python, width);
    stack_view_free(&native);
    stack_view_free(&python);
}

static void put_output(const struct printer *printer, const char *output) {
    char *printable = escape_block(output);
    fputc('\n', printer->out);
    put(printer, BOLD, "the end of the run's output");
    fputc('\n', printer->out);
    for (const char *line = printable; *line;) {
        size_t length = strcspn(line, "\n");
        fprintf(printer->out, "%s%.*s\n", length ? "  " : "", (int)length, line);
        line += length + (line[length] == '\n');
    }
    free(printable);
}

static void put_finding(const struct printer *printer, const struct finding *finding) {
    put_summary(printer, finding);
    struct sections sections;
    sections_make(finding, printer->detail, &sections);
    VEC_EACH (section, &sections)
        put_section(printer, section);
    if (sections.threads_left_out)
        fprintf(printer->out, "\n... and %s; jostle explain shows them all\n",
                count_text((long)sections.threads_left_out, "more thread").text);
    sections_free(&sections);
    const char *output = or_empty(finding->output);
    if (printer->detail != REPORT_BRIEF && *output)
        put_output(printer, output);
}

static bool wants_colour(FILE *out) {
    const char *refusal = getenv("NO_COLOR");
    return isatty(fileno(out)) && !(refusal && *refusal) && !text_equals(getenv("TERM"), "dumb");
}

void report_finding(FILE *out, const struct finding *finding, enum report_detail detail) {
    put_finding(&(struct printer){out, wants_colour(out), detail}, finding);
}

char *report_finding_text(const struct finding *finding, enum report_detail detail) {
    struct text_stream stream;
    put_finding(&(struct printer){text_stream_open(&stream), false, detail}, finding);
    return text_stream_close(&stream);
}
