// The end of a night, on the terminal.
#include "nightly/merge.h"

#include "report/escape.h"
#include "report/formats.h"
#include "report/terminal.h"
#include "report/tested.h"
#include "report/wording.h"
#include "util/text.h"

enum { MOST_EXPLAINED = 10 };

static void explain(FILE *out, const char *path) {
    struct saved_case saved;
    struct error ignored;
    if (!case_load(&saved, path, &ignored))
        return;
    report_finding(out, saved.finding, REPORT_BRIEF);
    fputc('\n', out);
    case_free(&saved);
}

// Frees `text`.
static void print_row(FILE *out, const char *label, char *text) {
    char *line = escape_line(text);
    fprintf(out, "%-11s %s\n", label, line);
    free(line);
    free(text);
}

static void print_finding(FILE *out, const struct listed_finding *finding) {
    char *where = NULL;
    VEC_EACH (job, &finding->jobs)
        text_append(&where, "%s%s", where ? ", " : "in ", *job);
    text_append(&where, "%s%s", finding->reason ? "; " : "", or_empty(finding->reason));
    print_row(out, status_name(finding->status), xstrdup(finding->signature));
    if (finding->identity && !text_equals(finding->identity, finding->signature))
        print_row(out, "", xstrdup(finding->identity));
    print_row(out, "", where);
}

static void print_totals(const struct night *night, const struct night_result *result) {
    long runs = 0, kept = 0, dropped = 0;
    VEC_EACH (job, &result->jobs) {
        runs += job->runs;
        kept += job->corpus ? job->corpus->kept : 0;
        dropped += job->corpus ? job->corpus->dropped : 0;
    }
    print_row(night->out, "searched",
              text_format("%s in %s", count_text(runs, "run").text,
                          count_text((long)result->jobs.count, "job").text));
    if (!result->merged) {
        print_row(night->out, "next",
                  xstrdup("`jostle nightly merge` joins the shards and writes the reports"));
        return;
    }
    print_row(
        night->out, "corpus",
        text_format("%s kept, %s dropped", count_text(kept, "tape").text, count_text(dropped, "").text));
    char *lines = lines_total(&result->lines);
    if (lines)
        print_row(night->out, "coverage", lines);
    print_row(night->out, "report", text_format("%s/report/index.html", night->folder));
}

static void print_tested(FILE *out, const struct job_result *job) {
    struct tested_rows rows = tested_rows_make(&job->tested, true);
    if (rows.count)
        print_row(out, "tested", xstrdup(job->name));
    VEC_EACH (row, &rows)
        print_row(out, "", text_format("%s: %s", row->label, row->text));
    tested_rows_free(&rows);
}

void night_print(const struct night *night, const struct night_result *result) {
    long fresh = 0;
    VEC_EACH (finding, &result->findings)
        if (finding->status == STATUS_NEW && fresh++ < MOST_EXPLAINED)
            explain(night->out, finding->folder);
    VEC_EACH (job, &result->jobs)
        print_tested(night->out, job);
    VEC_EACH (finding, &result->findings)
        print_finding(night->out, finding);
    VEC_EACH (line, &result->idle_suppressions)
        print_row(night->out, "note",
                  text_format("%s:%ld: this suppression hid nothing", night->config->path, *line));
    print_totals(night, result);
    fprintf(night->out, "%s\n", fresh ? count_text(fresh, "new finding").text : "no new finding");
    fflush(night->out);
}
