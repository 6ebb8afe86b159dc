#include "audit/report.h"

#include "finding/case.h"
#include "report/escape.h"
#include "report/terminal.h"
#include "report/tested.h"
#include "util/text.h"

#include <string.h>

enum { MOST_ROWS = 25, WIDEST_NAME = 44, WIDEST_DETAIL = 70, VERDICT_WIDTH = 31, MOST_LINES_OF_CODE = 8 };

static void print_code(FILE *out, const char *code) {
    const char *label = "script";
    for (size_t line = 0, length; *code && line <= MOST_LINES_OF_CODE;
         code += length + (code[length] == '\n'), line++) {
        length = strcspn(code, "\n");
        char *raw = text_format("%.*s", (int)length, code), *text = shorten(escape_line(raw), 160);
        fprintf(out, "%-8s%s\n", line ? "" : label, line == MOST_LINES_OF_CODE ? "..." : text);
        free(text);
        free(raw);
    }
}

void audit_print_finding(FILE *out, const struct audit_finding *own) {
    struct error unreadable;
    struct finding *whole = case_read_finding(own->finding->folder, &unreadable);
    char *report = report_finding_text(whole ? whole : own->finding, REPORT_BRIEF),
         *stacks = strstr(report, "\n\n"), *about = audit_finding_text(own);
    if (stacks) // An audit has many findings, and `jostle explain` has the rest of each.
        stacks[1] = '\0';
    fputs(report, out);
    fputs("calls   ", out);
    text_print_inert(out, about);
    fputc('\n', out);
    print_code(out, own->code);
    fputc('\n', out);
    free(about);
    free(report);
    finding_free(whole);
}

// Takes the verdict.
static void print_row(FILE *out, int width, const char *name, char *verdict, const char *detail) {
    char *short_name = shorten(escape_line(name), (size_t)width),
         *short_detail = shorten(escape_line(detail ? detail : ""), WIDEST_DETAIL);
    fprintf(out, "  %-*s  %-*s%s\n", width, short_name, *short_detail ? VERDICT_WIDTH : 0, verdict,
            short_detail);
    free(short_name);
    free(short_detail);
    free(verdict);
}

// The rows come worst first. Of those that show nothing, and of those never called, a few stand for the rest.
static void print_callables(FILE *out, const struct audit_summary *summary) {
    size_t width = sizeof "callable", rows[3] = {0};
    VEC_EACH (each, &summary->table.callables)
        if (callable_is_shown(*each) && strlen((*each)->name) > width)
            width = strlen((*each)->name) < WIDEST_NAME ? strlen((*each)->name) : WIDEST_NAME;
    print_row(out, (int)width, "callable", xstrdup("verdict"), NULL);
    for (size_t group = 0; group < COUNT_OF(rows); group++) {
        size_t most = group ? MOST_ROWS / 2 : MOST_ROWS;
        VEC_EACH (each, &summary->table.callables)
            if (callable_is_shown(*each) &&
                group == ((*each)->verdict.mark ? 0
                          : (*each)->was_called ? 1u
                                                : 2) &&
                rows[group]++ < most)
                print_row(out, (int)width, (*each)->name, callable_verdict_text(*each),
                          callable_detail(summary, *each));
        if (rows[group] > most)
            fprintf(out, "  ... and %zu more %s\n", rows[group] - most,
                    (const char *const[]){"with a verdict", "in which nothing was seen",
                                          "that were never called, or only raised"}[group]);
    }
}

static void print_pairs(FILE *out, const struct table *table) {
    size_t rows = 0;
    VEC_EACH (each, &table->pairs) {
        const struct pair *pair = *each;
        if (!pair->verdict.mark || rows++ >= MOST_ROWS)
            continue;
        if (rows == 1) {
            fputc('\n', out);
            print_row(out, 2 * WIDEST_NAME - 24, "pair", xstrdup("verdict"), "sharing");
        }
        char *names = text_format("%s with %s", pair->first->name, pair->second->name);
        print_row(out, 2 * WIDEST_NAME - 24, names, verdict_text(&pair->verdict),
                  sharing_name(pair->sharing));
        free(names);
    }
    if (rows > MOST_ROWS)
        fprintf(out, "  ... and %zu more with a verdict\n", rows - MOST_ROWS);
}

static void print_findings(FILE *out, const struct table *table) {
    VEC_EACH (each, &table->findings) {
        if (each == table->findings.items || each->sharing != each[-1].sharing)
            fprintf(out, "\nFindings with %s:\n", sharing_text(each->sharing));
        char *text = text_format(
            "  %s%s%s: %s\n      jostle explain %s\n", each->calls.count ? each->calls.items[0] : "",
            each->calls.count > 1 ? " with " : "", each->calls.count > 1 ? each->calls.items[1] : "",
            each->finding->signature, each->finding->folder);
        text_print_inert(out, text);
        free(text);
    }
}

// Takes the text.
static void print_fact(FILE *out, const char *label, char *text) {
    report_row(out, label, text);
    free(text);
}

void audit_print_summary(FILE *out, const struct audit_summary *summary) {
    const struct campaign_record *record = &summary->record;
    struct table_counts counts = table_count(&summary->table);
    size_t found = summary->table.findings.count;
    print_callables(out, summary);
    print_pairs(out, &summary->table);
    print_findings(out, &summary->table);
    if (found)
        fprintf(out, "\n%zu finding%s", found, found == 1 ? "" : "s");
    else
        fputs("\nnothing found", out);
    fprintf(out, " in %ld runs, %.1f s%s\n", record->runs, record->seconds,
            summary->is_complete    ? "; nothing was left to try"
            : summary->is_exhausted ? "; it has tried all that it kept"
                                    : "");
    report_tested(out, &record->tested, false);
    print_fact(out, "called", audit_reach_text(summary));
    print_fact(out, "raced",
               text_format("%ld pairs in %ld schedules: %ld crash, %ld give a wrong answer, %ld are racy",
                           counts.pairs, counts.schedules, counts.marked_pairs[MARK_CRASH],
                           counts.marked_pairs[MARK_WRONG_ANSWER], counts.marked_pairs[MARK_RACY]));
    VEC_EACH (note, &record->notes)
        report_row(out, "note", *note);
    print_fact(out, "table", text_format("%s/audit.html has all of it", summary->folder));
}
