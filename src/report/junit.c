// JUnit XML in pytest's dialect: a test case for each signature, and one for each campaign that found
// nothing.
#include "report/escape.h"
#include "report/formats.h"
#include "report/terminal.h"
#include "report/tested.h"
#include "report/wording.h"
#include "util/text.h"

enum { LONGEST_NAME = 500, LONGEST_BODY = 64 << 10 };

struct suite {
    FILE *out;
    size_t tests, failures, errors, skipped;
};

static void open_case(struct suite *suite, const char *class_name, const char *name, double seconds) {
    char *class_line = shorten(escape_line(class_name), LONGEST_NAME);
    char *name_line = shorten(escape_line(name), LONGEST_NAME);
    markup_print(suite->out, "<testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">", class_line, name_line,
                 seconds > 0 ? seconds : 0);
    free(class_line);
    free(name_line);
    suite->tests++;
}

static void write_group(struct suite *suite, const struct group *group) {
    const struct finding *shown = group->cases.items[0];
    struct summary summary;
    summary_make(shown, &summary);
    char *message = xstrdup(summary.headline), *kind = escape_line(shown->kind.name);
    if (summary.status)
        text_append(&message, " [%s]", summary.status);
    if (summary.stress_only)
        text_append(&message, " [%s]", STRESS_ONLY_WARNING);
    char *body = shorten(report_finding_text(shown, REPORT_BRIEF), LONGEST_BODY);
    if (group->cases.count > 1)
        text_append(&body, "\n%zu cases have this signature.\n", group->cases.count);

    open_case(suite, target_label(&shown->target), group->signature, shown->first_seconds);
    const char *output = or_empty(shown->output);
    if (group->status == STATUS_FIXED) {
        output = message;
    } else if (group->status == STATUS_SUPPRESSED) {
        markup_print(suite->out, "<skipped type=\"%s\" message=\"%s\">%s</skipped>", kind, message, body);
        suite->skipped++;
    } else {
        markup_print(suite->out, "<failure type=\"%s\" message=\"%s\">%s</failure>", kind, message, body);
        suite->failures++;
    }
    if (*output)
        markup_print(suite->out, "<system-out>%s</system-out>", text_tail(output, LONGEST_BODY));
    fputs("</testcase>\n", suite->out);
    free(body);
    free(kind);
    free(message);
    summary_free(&summary);
}

static void write_clean_campaign(struct suite *suite, const struct campaign_record *campaign) {
    char *name =
        text_format("campaign %s", campaign->folder ? campaign->folder : target_label(&campaign->target));
    long runs = campaign->runs;
    open_case(suite, target_label(&campaign->target), name, campaign->seconds);
    if (why_untested(campaign)) {
        markup_print(suite->out, "<error message=\"%s, so it tested nothing\"/>", why_untested(campaign));
        suite->errors++;
    }
    fputs("<system-out>", suite->out);
    if (runs > 0)
        markup_print(suite->out, "No findings in %s.\n", count_text(runs, "run").text);
    struct tested_rows tested = tested_rows_make(&campaign->tested, false);
    VEC_EACH (row, &tested)
        markup_print(suite->out, "%s: %s\n", row->label, row->text);
    tested_rows_free(&tested);
    VEC_EACH (note, &campaign->notes)
        markup_print(suite->out, "%s\n", *note);
    fputs("</system-out></testcase>\n", suite->out);
    free(name);
}

static void write_warning(struct suite *suite, const char *warning) {
    char *name = text_format("skipped file %zu", suite->errors + 1), *message = escape_line(warning);
    open_case(suite, "jostle report", name, 0);
    markup_print(suite->out, "<error message=\"%s\"/></testcase>\n", message);
    suite->errors++;
    free(name);
    free(message);
}

void junit_write(FILE *out, const struct report *report, const struct groups *groups) {
    struct text_stream cases;
    struct suite suite = {.out = text_stream_open(&cases)};
    double seconds = 0;
    VEC_EACH (warning, &report->warnings)
        write_warning(&suite, *warning);
    VEC_EACH (group, groups)
        write_group(&suite, group);
    VEC_EACH (campaign, &report->campaigns) {
        seconds += campaign->seconds;
        if (!campaign->findings.count)
            write_clean_campaign(&suite, campaign);
    }
    char *body = text_stream_close(&cases);
    markup_print(out,
                 "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites>\n<testsuite name=\"jostle\" "
                 "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\">\n",
                 suite.tests, suite.failures, suite.errors, suite.skipped, seconds > 0 ? seconds : 0);
    fprintf(out, "%s</testsuite>\n</testsuites>\n", body);
    free(body);
}
