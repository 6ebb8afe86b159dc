#include "report/report.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "util/files.h"
#include "util/text.h"

static const struct format_name {
    const char *name, *ending;
    enum report_format format;
} format_names[] = {
    {"html", ".html", REPORT_HTML},   {"html", ".htm", REPORT_HTML},   {"sarif", ".sarif", REPORT_SARIF},
    {"sarif", ".json", REPORT_SARIF}, {"junit", ".xml", REPORT_JUNIT}, {"markdown", ".md", REPORT_MARKDOWN},
};

static bool choose_format(const char *name, const char *output, enum report_format *format,
                          struct error *error) {
    for (const struct format_name *known = format_names; known < format_names + COUNT_OF(format_names);
         known++)
        if (name ? text_equals(name, known->name) : text_ends_with(output, known->ending)) {
            *format = known->format;
            return true;
        }
    if (name)
        return fail(error, "unknown format '%s'; the formats are html, sarif, junit and markdown", name);
    return fail(error, "choose a format with --format html, sarif, junit or markdown");
}

static bool load_all(struct report *report, char **paths, int count, struct error *error) {
    for (int index = 0; index < count; index++)
        if (!report_load(report, paths[index], error))
            return false;
    return true;
}

static bool check_loaded(const struct report *report, struct error *error) {
    VEC_EACH (warning, &report->warnings)
        usage_error("skipped: %s", *warning);
    // A report of no findings would be false here.
    if (!report->findings.count && report->skipped_cases)
        return fail(error, "nothing to report: no case could be read");
    if (!report->findings.count && !report->campaigns.count)
        return fail(error, "nothing to report: found no readable case.json or campaign.json; give a folder "
                           "that jostle run wrote");
    return true;
}

static bool deliver(const struct report *report, enum report_format format, const char *output,
                    struct error *error) {
    if (output && !text_equals(output, "-"))
        return report_write(report, format, output, error);
    char *document = report_render(report, format);
    fputs(document, stdout);
    free(document);
    return true;
}

int command_report(int argc, char **argv) {
    struct report report = {0};
    const char *format_name = NULL, *output = NULL;
    const struct option options[] = {
        {"--format", "FORMAT", "html, sarif, junit or markdown (default: by the ending of -o)",
         .text = &format_name},
        {"-o", "FILE", "where to write (default: standard output)", .text = &output},
        {"--source-root", "DIR", "the checkout that holds the sources (default: the enclosing one)",
         .text = &report.source_root},
        {"--no-source", NULL, "leave source excerpts out of the page", .flag = &report.without_source},
        {0},
    };
    const struct usage usage = {"report DIR... --format FORMAT [OPTIONS]",
                                "Writes one report on saved findings, grouped by signature. Each DIR is an\n"
                                "output folder, a case, or a tree of those. It runs nothing.",
                                options};
    struct operands operands;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (!operands.count && !operands.rest_count)
        return usage_error("name a folder to report on: jostle report jostle-out -o report.html");
    if (report.source_root && !folder_exists(report.source_root))
        return usage_error("--source-root takes a folder, and %s is not one", report.source_root);

    struct error error;
    enum report_format format = REPORT_HTML;
    bool done = choose_format(format_name, output, &format, &error) &&
                load_all(&report, operands.words, operands.count, &error) &&
                load_all(&report, operands.rest, operands.rest_count, &error) &&
                check_loaded(&report, &error) && deliver(&report, format, output, &error);
    report_free(&report);
    return done ? EXIT_CLEAN : usage_error("%s", error.text);
}
