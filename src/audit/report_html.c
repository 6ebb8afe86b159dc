// The audit's page. As Jostle's other pages, it has no script and loads nothing.
#include "audit/report.h"

#include "report/escape.h"
#include "report/tested.h"
#include "util/text.h"

#include <string.h>

extern const char report_page_style[], audit_page_style[];

enum { WIDEST_MATRIX = 60 };
static const char *const mark_signs[MARK_COUNT] = {"", "r", "w", "×"};

static void write_head(FILE *out, const struct audit_summary *summary) {
    markup_print(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta "
        "http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>Jostle: audit of "
        "%s</title>\n",
        summary->module);
    fprintf(out, "<style>\n%s%s</style>\n</head>\n", report_page_style, audit_page_style);
}

static void write_header(FILE *out, const struct audit_summary *summary) {
    struct table_counts counts = table_count(&summary->table);
    struct tested_rows rows = tested_rows_make(&summary->record.tested, false);
    size_t found = summary->table.findings.count;
    char *reach = audit_reach_text(summary);
    markup_print(out,
                 "<header><p class=\"brand\">Jostle audit</p><h1>%s: %zu finding%s</h1></header>\n<dl "
                 "class=\"facts\">\n"
                 "<dt>called</dt><dd>%s</dd>\n<dt>raced</dt><dd>%ld pairs in %ld "
                 "schedules</dd>\n<dt>took</dt><dd>%ld runs, %.0f s</dd>\n",
                 summary->module, found, found == 1 ? "" : "s", reach, counts.pairs, counts.schedules,
                 summary->record.runs, summary->record.seconds);
    VEC_EACH (row, &rows)
        if (!text_equals(row->label, "limit"))
            markup_print(out, "<dt>%s</dt><dd>%s</dd>\n", row->label, row->text);
    VEC_EACH (note, &summary->record.notes)
        markup_print(out, "<dt>note</dt><dd>%s</dd>\n", *note);
    fputs("</dl>\n<details><summary class=\"quiet\">What the limits dropped</summary><ul>\n", out);
    VEC_EACH (row, &rows)
        if (text_equals(row->label, "limit"))
            markup_print(out, "<li>%s</li>\n", row->text);
    fputs("</ul></details>\n", out);
    tested_rows_free(&rows);
    free(reach);
}

static void write_findings(FILE *out, const struct table *table) {
    VEC_EACH (each, &table->findings) {
        const struct finding *finding = each->finding;
        char *about = audit_finding_text(each), *levers = levers_text(finding->faults.levers);
        if (each == table->findings.items || each->sharing != each[-1].sharing)
            markup_print(out, "<h2>Findings with %s</h2>\n", sharing_text(each->sharing));
        about[strcspn(about, ";")] = '\0';
        markup_print(out,
                     "<details class=\"audited\"><summary><b>%s</b>: <code>%s</code></summary>\n<p>%s</p><p "
                     "class=\"quiet\">Needs %s. Replays %ld of %ld times.</p>"
                     "<pre>%s</pre><p><code>jostle explain %s</code></p></details>\n",
                     about, finding->signature, finding->message ? finding->message : "",
                     *levers ? levers : "no lever", finding->replays.failed, finding->replays.tried,
                     each->code, finding->folder);
        free(levers);
        free(about);
    }
}

static int by_name(const void *first, const void *second) {
    return strcmp((*(struct callable *const *)first)->name, (*(struct callable *const *)second)->name);
}

struct axis {
    const struct callable **items;
    size_t count, capacity;
};

// Returns whether it is on the axis now.
static bool place_on(struct axis *axis, const struct callable *callable) {
    VEC_EACH (each, axis)
        if (*each == callable)
            return true;
    if (axis->count == WIDEST_MATRIX)
        return false;
    VEC_PUSH(axis, callable);
    return true;
}

static void write_cell(FILE *out, const struct pair *pair) {
    if (!pair) {
        fputs("<td></td>", out);
        return;
    }
    char *verdict = verdict_text(&pair->verdict);
    markup_print(out, "<td class=\"%s\" title=\"%s with %s: %s. %s\">%s</td>", mark_name(pair->verdict.mark),
                 pair->first->name, pair->second->name, verdict,
                 pair->verdict.mark && pair->verdict.detail ? pair->verdict.detail : "",
                 mark_signs[pair->verdict.mark]);
    free(verdict);
}

// The pairs come worst first, so a matrix that cannot hold all has those that matter.
static void write_matrix(FILE *out, const struct table *table, enum sharing_kind sharing) {
    struct axis axis = {0};
    size_t left_out = 0;
    VEC_EACH (pair, &table->pairs)
        if ((*pair)->sharing == sharing)
            left_out += !place_on(&axis, (*pair)->first) || !place_on(&axis, (*pair)->second);
    markup_print(out, "<h3>With %s</h3>\n", sharing_text(sharing));
    if (!axis.count) {
        fputs("<p class=\"quiet\">No pair was raced.</p>\n", out);
        return;
    }
    qsort((void *)axis.items, axis.count, sizeof *axis.items, by_name);
    fputs("<div class=\"scroll\"><table class=\"matrix\"><thead><tr><th></th>", out);
    VEC_EACH (column, &axis)
        markup_print(out, "<th scope=\"col\"><span>%s</span></th>", (*column)->name);
    fputs("</tr></thead><tbody>\n", out);
    VEC_EACH (row, &axis) {
        markup_print(out, "<tr><th scope=\"row\">%s</th>", (*row)->name);
        VEC_EACH (column, &axis)
            write_cell(out, table_find_pair(table, *row, *column, sharing));
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    if (left_out)
        markup_print(out, "<p class=\"quiet\">%zu more pairs did not fit. audit.json has them all.</p>\n",
                     left_out);
    VEC_FREE(&axis);
}

static void write_marked_pairs(FILE *out, const struct table *table) {
    if (!table->pairs.count || !table->pairs.items[0]->verdict.mark)
        return;
    fputs("<details><summary>Every pair with a verdict</summary><table "
          "class=\"rows\"><tr><th>calls</th><th>sharing</th><th>verdict</th><th>what was seen</th></tr>\n",
          out);
    VEC_EACH (each, &table->pairs) {
        const struct pair *pair = *each;
        char *verdict = verdict_text(&pair->verdict);
        if (pair->verdict.mark)
            markup_print(out,
                         "<tr><td><code>%s</code> with <code>%s</code></td><td>%s</td><td class=\"verdict "
                         "%s\">%s</td><td>%s</td></tr>\n",
                         pair->first->name, pair->second->name, sharing_name(pair->sharing),
                         mark_name(pair->verdict.mark), verdict,
                         pair->verdict.detail ? pair->verdict.detail : "");
        free(verdict);
    }
    fputs("</table></details>\n", out);
}

static void write_callables(FILE *out, const struct audit_summary *summary) {
    fputs("<h2>Callables</h2>\n<table class=\"rows\"><tr><th>callable</th><th>verdict</th><th>what was seen, "
          "or why it was never called</th></tr>\n",
          out);
    VEC_EACH (each, &summary->table.callables) {
        const struct callable *callable = *each;
        const char *detail = callable_detail(summary, callable);
        char *verdict = callable_verdict_text(callable);
        if (callable_is_shown(callable))
            markup_print(
                out, "<tr><td><code>%s</code>%s</td><td class=\"verdict %s\">%s</td><td>%s</td></tr>\n",
                callable->name, callable->is_native ? "" : " (Python)",
                callable->was_called || callable->verdict.mark ? mark_name(callable->verdict.mark) : "",
                verdict, detail ? detail : "");
        free(verdict);
    }
    fputs("</table>\n", out);
}

void audit_write_html(FILE *out, const struct audit_summary *summary) {
    write_head(out, summary);
    fputs("<body>\n", out);
    write_header(out, summary);
    fputs("<main>\n", out);
    write_findings(out, &summary->table);
    fputs("<h2>Pairs</h2>\n<p><span class=\"key crashes\">×</span>crashes<span class=\"key "
          "wrong-answer\">w</span>wrong answer<span class=\"key racy\">r</span>racy"
          "<span class=\"key nothing-seen\">&nbsp;</span>nothing seen. An empty cell had no conflict, or its "
          "turn did not come. Point at a cell for more.</p>\n",
          out);
    for (enum sharing_kind sharing = 0; sharing < SHARING_KIND_COUNT; sharing++)
        write_matrix(out, &summary->table, sharing);
    write_marked_pairs(out, &summary->table);
    write_callables(out, summary);
    fputs("</main>\n<footer class=\"quiet\">Written by Jostle " JOSTLE_VERSION
          ".</footer>\n</body>\n</html>\n",
          out);
}
