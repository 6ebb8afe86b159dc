// The source around the lines that a finding turns on, each with what happened there.
#include "report/escape.h"
#include "report/html/html.h"
#include "report/source.h"
#include "util/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum { CONTEXT_LINES = 3, MOST_MARKS = 12, LONGEST_LINE = 200 };

struct mark {
    const char *file;
    int line;
    long thread;
    const char *text;
    bool failure;
};

struct marks {
    struct mark items[MOST_MARKS];
    size_t count;
};

static bool same_line(const struct mark *mark, const char *file, long line) {
    return mark->line == line && text_equals(mark->file, file);
}

// `unless_marked` is for what the story may already have said.
static void add_mark(struct marks *marks, const struct frame *frame, struct mark mark, bool unless_marked) {
    int line = frame ? frame->line : 0;
    mark.file = frame ? frame->file : NULL;
    if (!mark.file || line < 1 || line > INT_MAX - CONTEXT_LINES - 1)
        return;
    mark.line = line;
    for (struct mark *other = marks->items; other < marks->items + marks->count; other++)
        if (same_line(other, mark.file, line) && other->thread == mark.thread &&
            (unless_marked || text_equals(other->text, mark.text))) {
            other->failure |= mark.failure;
            return;
        }
    if (marks->count < MOST_MARKS)
        marks->items[marks->count++] = mark;
}

static void mark_event(struct marks *marks, const struct thread_stacks *at, const char *text) {
    if (at)
        add_mark(marks, frame_that_matters(&at->native), (struct mark){.thread = at->thread, .text = text},
                 true);
}

static void collect_marks(const struct finding *finding, const struct summary *summary, struct marks *marks) {
    // The end of a long story is its point. Room stays for the failure and the block's two stacks.
    size_t count = summary->story.count, room = (MOST_MARKS - 4) / 2, first = count > room ? count - room : 0;
    for (size_t index = first; index < count; index++) {
        const struct story_row *row = &summary->story.items[index];
        add_mark(marks, row->native_frame, (struct mark){.thread = row->thread, .text = row->text}, false);
    }
    const struct thread_at_failure *thread = finding_failed_thread(finding);
    long failed = thread ? thread->at.thread : -1;
    add_mark(marks, summary->frame, (struct mark){.thread = failed, .text = "fails here", .failure = true},
             true);
    mark_event(marks, finding->memory.freed, "frees the block");
    mark_event(marks, finding->memory.allocated, "allocates the block");
    for (size_t index = first; index < count; index++) {
        const struct story_row *row = &summary->story.items[index];
        struct mark mark = {.thread = row->thread, .text = row->native_frame ? "is in this call" : row->text};
        add_mark(marks, row->python_frame, mark, row->native_frame != NULL);
    }
}

// The first line from `from` on that is near a mark in the file, or 0.
static int next_shown_line(const struct marks *marks, const char *file, int from) {
    int next = 0;
    for (const struct mark *mark = marks->items; mark < marks->items + marks->count; mark++) {
        int start = mark->line - CONTEXT_LINES > from ? mark->line - CONTEXT_LINES : from;
        if (text_equals(mark->file, file) && from <= mark->line + CONTEXT_LINES && (!next || start < next))
            next = start;
    }
    return next;
}

static void write_source_line(FILE *out, const struct marks *marks, const char *file, int line,
                              const char *start) {
    const char *class_name = "";
    for (const struct mark *mark = marks->items; mark < marks->items + marks->count; mark++)
        if (same_line(mark, file, line) && (mark->failure || !*class_name))
            class_name = mark->failure ? "failure" : "marked";
    size_t length = strcspn(start, "\r\n");
    char *text =
        shorten(text_valid_utf8(start, length < LONGEST_LINE * 4 ? length : LONGEST_LINE * 4), LONGEST_LINE);
    markup_print(out, "<tr class=\"%s\"><th>%d</th><td><code>%s</code>", class_name, line, text);
    for (const struct mark *mark = marks->items; mark < marks->items + marks->count; mark++)
        if (same_line(mark, file, line)) {
            fputs("<span class=\"aside\">", out);
            html_thread_chip(out, mark->thread);
            markup_print(out, " %s</span>", mark->text);
        }
    fputs("</td></tr>\n", out);
    free(text);
}

static bool changed_since_saved(const struct source *source, const char *case_path) {
    char *path = text_format("%s/case.json", case_path ? case_path : "");
    struct stat status;
    bool changed = case_path && stat(path, &status) == 0 && source->modified > status.st_mtime;
    free(path);
    return changed;
}

static void write_file(const struct page *page, const struct finding *shown, const struct marks *marks,
                       const struct mark *first, bool *headed) {
    char *path = source_locate(shown, first->file, page->source_root);
    struct source source;
    if (source_read(path, &source) && source_line(&source, first->line)) {
        const char *relative = source_below_root(path, page->source_root), *start;
        fputs(*headed ? "" : "<h4>Source</h4>\n", page->out);
        *headed = true;
        markup_print(page->out,
                     "<figure class=\"source\"><figcaption><code>%s</code> <small>%s</small></figcaption>"
                     "<div class=\"scroll\" tabindex=\"0\"><table>\n",
                     relative ? relative : path,
                     changed_since_saved(&source, shown->folder)
                         ? "newer than the case, so lines may have moved"
                         : "");
        for (int last = 0, line;
             (line = next_shown_line(marks, first->file, last + 1)) && (start = source_line(&source, line));
             last = line) {
            if (last && line > last + 1)
                fputs("<tr class=\"gap\"><th>&#8942;</th><td></td></tr>\n", page->out);
            write_source_line(page->out, marks, first->file, line, start);
        }
        fputs("</table></div></figure>\n", page->out);
    }
    free(source.text);
    free(path);
}

void html_excerpts(const struct page *page, const struct finding *shown, const struct summary *summary) {
    struct marks marks = {0};
    collect_marks(shown, summary, &marks);
    bool headed = false;
    for (size_t index = 0; index < marks.count; index++) {
        size_t first = 0;
        while (first < index && !text_equals(marks.items[first].file, marks.items[index].file))
            first++;
        if (first == index)
            write_file(page, shown, &marks, &marks.items[index], &headed);
    }
}
