#include "cli/commands.h"
#include "cli/options.h"
#include "report/report.h"
#include "report/terminal.h"

static int explain(const char *path, enum report_detail detail) {
    struct report report = {0};
    struct error error;
    int status = EXIT_CLEAN;
    if (!report_load(&report, path, &error))
        status = usage_error("%s", error.text);
    else if (!report.findings.count && !report.warnings.count)
        status = usage_error("%s holds no case; give a folder that has a case.json", path);
    else if (!report.findings.count)
        status = EXIT_USAGE;
    VEC_EACH (warning, &report.warnings)
        usage_error("%s%s", report.findings.count ? "skipped: " : "", *warning);
    VEC_EACH (finding, &report.findings) {
        if (finding != report.findings.items)
            putchar('\n');
        report_finding(stdout, *finding, detail);
    }
    report_free(&report);
    return status;
}

int command_explain(int argc, char **argv) {
    bool all = false, brief = false;
    const struct option options[] = {
        {"--all", NULL, "hide no frame, and fold no recursion or threads", .flag = &all},
        {"--brief", NULL, "only the summary and the stacks that explain the failure", .flag = &brief},
        {0},
    };
    const struct usage usage = {
        "explain CASE [OPTIONS]",
        "Tells how a saved case fails, with every thread's stack and the run's output.\n"
        "Given an output folder, it explains each case there. It runs nothing.",
        options};
    struct operands operands;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (operands.count + operands.rest_count != 1)
        return usage_error("explain takes one case folder: jostle explain CASE");
    if (all && brief)
        return usage_error("give --all or --brief, not both");
    return explain(operands.count ? operands.words[0] : operands.rest[0], all     ? REPORT_EVERYTHING
                                                                          : brief ? REPORT_BRIEF
                                                                                  : REPORT_FULL);
}
