// The end of a night, on the terminal.
#include "nightly/merge.h"

#include "report/escape.h"
#include "report/formats.h"
#include "report/terminal.h"
#include "report/wording.h"
#include "util/text.h"

enum { MOST_EXPLAINED = 10 };

static void explain(FILE *out, const char *path) {
    struct saved_case saved;
    struct error ignored;
    if (!case_load(&saved, path, &ignored))
        return;
    report_finding(out, saved.json, path, REPORT_BRIEF);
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

static void print_finding(FILE *out, const json_t *finding) {
    const json_t *jobs = json_object_get(finding, "jobs");
    const char *reason = json_get_text(finding, "reason", NULL);
    char *where = NULL;
    for (size_t i = 0; i < json_array_size(jobs); i++)
        text_append(&where, "%s%s", i ? ", " : "in ", json_string_value(json_array_get(jobs, i)));
    text_append(&where, "%s%s", reason ? "; " : "", reason ? reason : "");
    print_row(out, json_get_text(finding, "status", ""), xstrdup(json_get_text(finding, "signature", "")));
    print_row(out, "", where);
}

static void print_totals(const struct night *night, const json_t *result) {
    json_int_t runs = 0, kept = 0, dropped = 0;
    const json_t *item, *jobs = json_object_get(result, "jobs");
    size_t index;
    json_array_foreach (jobs, index, item) {
        runs += json_get_integer(item, "runs", 0);
        kept += json_get_integer(json_object_get(item, "corpus"), "kept", 0);
        dropped += json_get_integer(json_object_get(item, "corpus"), "dropped", 0);
    }
    print_row(night->out, "searched",
              text_format("%s in %s", count_text(runs, "run").text,
                          count_text((json_int_t)json_array_size(jobs), "job").text));
    if (!json_is_true(json_object_get(result, "merged"))) {
        print_row(night->out, "next",
                  xstrdup("`jostle nightly merge` joins the shards and writes the reports"));
        return;
    }
    print_row(
        night->out, "corpus",
        text_format("%s kept, %s dropped", count_text(kept, "tape").text, count_text(dropped, "").text));
    char *lines = lines_tally(&(struct report){.lines = json_object_get(result, "lines")});
    if (lines)
        print_row(night->out, "coverage", lines);
    print_row(night->out, "report", text_format("%s/report/index.html", night->folder));
}

void night_print(const struct night *night, const json_t *result) {
    const json_t *findings = json_object_get(result, "findings"), *item;
    size_t index;
    json_int_t fresh = 0;
    json_array_foreach (findings, index, item)
        if (text_equals(json_get_text(item, "status", NULL), "new") && fresh++ < MOST_EXPLAINED)
            explain(night->out, json_get_text(item, "case", ""));
    json_array_foreach (findings, index, item)
        print_finding(night->out, item);
    json_array_foreach (json_object_get(result, "idle_suppressions"), index, item)
        print_row(night->out, "note",
                  text_format("%s:%lld: this suppression hid nothing", night->config->path,
                              json_integer_value(item)));
    print_totals(night, result);
    fprintf(night->out, "%s\n", fresh ? count_text(fresh, "new finding").text : "no new finding");
    fflush(night->out);
}
