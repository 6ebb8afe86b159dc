#include "model/kinds.h"
#include "report/escape.h"
#include "report/html/html.h"
#include "util/random.h"
#include "util/text.h"

enum {
    MOST_OPEN = 2,        // With more findings than this, the page opens as a list of them.
    MOST_UNABRIDGED = 30, // Later findings show less, which bounds the size of the page.
    MOST_STORY_ROWS = 15,
    MOST_OTHER_CASES = 50,
    LONGEST_TEXT = 1000,
    LONGEST_OUTPUT = 32 << 10,
    LONGEST_ABRIDGED_OUTPUT = 2 << 10,
};

static void write_line(FILE *out, const char *element, const char *text) {
    char *line = shorten(escape_line(text), LONGEST_TEXT);
    markup_print(out, "<%s>%s</%s>", element, line, element);
    free(line);
}

static void write_heading(FILE *out, const struct group *group, const struct summary *summary) {
    const char *status = or_empty(status_name(group->status));
    const struct finding *finding = group->cases.items[0];
    markup_print(out, "<summary class=\"%s\"><h3>%s</h3><span class=\"tags\">", status, summary->headline);
    if (group->status != STATUS_NONE)
        markup_print(out, "<span class=\"tag status\">%s</span>", status);
    if (summary->stress_only)
        fputs("<span class=\"tag stress\">not replayable</span>", out);
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (finding->faults.levers & LEVER_BIT(lever))
            markup_print(out, "<span class=\"tag\">%s</span>", lever_name(lever));
    if (group->cases.count > 1)
        markup_print(out, "<span class=\"tag\">%zu cases</span>", group->cases.count);
    write_line(out, "small", target_label(&finding->target));
    fputs("</span></summary>\n", out);
}

static void write_fact(FILE *out, const char *name, const char *element, const char *text) {
    if (!text)
        return;
    markup_print(out, "<dt>%s</dt><dd>", name);
    write_line(out, element, text);
    fputs("</dd>\n", out);
}

static void write_facts(FILE *out, const struct group *group, const struct summary *summary) {
    const struct finding *shown = group->cases.items[0];
    const struct target *target = &shown->target;
    const struct kind_row *help = &kind_rows[shown->kind.id];
    markup_print(out, "<p>%s <span class=\"quiet\">%s</span></p>\n<dl>\n", help->meaning, help->advice);
    write_fact(out, "Status", "span", summary->status);
    write_fact(out, "Message", "span", summary->message);
    write_fact(out, "Needs", "span", summary->needs);
    write_fact(out, "Memory", "span", summary->memory);
    write_fact(out, "Blame", "span", summary->blame);
    write_fact(out, "Found", "span", summary->seen);
    write_fact(out, "Signature", "code", group->signature);
    write_fact(out, "Python", "code", target->python);
    write_fact(out, "Sanitizer", "span", target->sanitizer ? sanitizer_name(target->sanitizer) : NULL);
    if (summary->replay)
        markup_print(out, "<dt>Replay</dt><dd><kbd>%s</kbd></dd>\n", summary->replay);
    if (summary->stress_only) {
        write_fact(out, "Replay", "strong", STRESS_ONLY_WARNING);
        write_fact(out, "Case", "code", shown->folder);
    }
    fputs("</dl>\n", out);
}

static void write_story(FILE *out, const struct summary *summary) {
    size_t count = summary->story.count, skipped = count > MOST_STORY_ROWS + 1 ? count - MOST_STORY_ROWS : 0;
    if (!count)
        return;
    fputs("<h4>What happened</h4>\n<ol class=\"story\">\n", out);
    for (size_t index = 0; index < count; index++) {
        if (skipped && index == MOST_STORY_ROWS / 3) {
            markup_print(out, "<li class=\"more\">%s</li>\n", count_text((long)skipped, "more row").text);
            index += skipped;
        }
        const struct story_row *row = &summary->story.items[index];
        fputs("<li>", out);
        html_thread_chip(out, row->thread);
        markup_print(
            out,
            "<div><code>%s</code> %s</div><div class=\"place\"><span>%s</span> <span>%s</span></div></li>\n",
            row->function, row->text, row->place, row->python);
    }
    fputs("</ol>\n", out);
}

static void write_output(FILE *out, const struct finding *finding, bool abridged) {
    const char *output = or_empty(finding->output);
    if (*output)
        markup_print(out,
                     "<details class=\"fold\"><summary>The end of the run's output</summary>"
                     "<pre class=\"output\">\n%s</pre></details>\n",
                     text_tail(output, abridged ? LONGEST_ABRIDGED_OUTPUT : LONGEST_OUTPUT));
}

static void write_other_cases(FILE *out, const struct group *group) {
    size_t count = group->cases.count;
    if (count == 1)
        return;
    markup_print(out, "<details class=\"fold cases\"><summary>%s with this signature</summary><ul>\n",
                 count_text((long)count - 1, "other case").text);
    for (size_t index = 1; index < count && index <= MOST_OTHER_CASES; index++) {
        const struct finding *other = group->cases.items[index];
        struct summary summary;
        summary_make(other, &summary);
        fputs("<li>", out);
        write_line(out, "code", other->folder ? other->folder : "unsaved");
        char *facts = xstrdup(target_label(&other->target));
        const char *parts[] = {summary.status, summary.seen,
                               summary.stress_only ? STRESS_ONLY_WARNING : summary.needs};
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            if (parts[part])
                text_append(&facts, "; %s", parts[part]);
        fputc(' ', out);
        write_line(out, "small", facts);
        fputs("</li>\n", out);
        free(facts);
        summary_free(&summary);
    }
    if (count - 1 > MOST_OTHER_CASES)
        markup_print(out, "<li class=\"more\">and %zu more</li>\n", count - 1 - MOST_OTHER_CASES);
    fputs("</ul></details>\n", out);
}

void html_finding(const struct page *page, const struct group *group) {
    FILE *out = page->out;
    const struct finding *shown = group->cases.items[0];
    bool abridged = group - page->groups->items >= MOST_UNABRIDGED;
    struct summary summary;
    summary_make(shown, &summary);
    fprintf(out, "<details class=\"card finding\"%s>",
            page->groups->count <= MOST_OPEN && group->status < STATUS_SUPPRESSED ? " open" : "");
    write_heading(out, group, &summary);
    // A browser opens the card when a link leads inside it.
    markup_print(out, "<div class=\"body\" id=\"%s\">\n", finding_anchor(group->signature).text);
    write_facts(out, group, &summary);
    write_story(out, &summary);
    html_lanes(out, shown);
    if (!page->report->without_source)
        html_excerpts(page, shown, &summary);
    html_stacks(out, shown, abridged);
    write_output(out, shown, abridged);
    write_other_cases(out, group);
    fputs("</div></details>\n", out);
    summary_free(&summary);
}

struct short_text finding_anchor(const char *signature) {
    struct short_text anchor;
    snprintf(anchor.text, sizeof anchor.text, "finding-%016llx", (unsigned long long)hash_text(signature));
    return anchor;
}
