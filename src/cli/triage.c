#include "cli/commands.h"
#include "cli/options.h"
#include "triage/show.h"
#include "util/files.h"
#include "util/json.h"
#include "util/text.h"

// False when the file could not be read. One without a crash is only named, since a sweep of logs has many.
static bool add_file(struct grouping *grouping, const char *path) {
    struct crash_reports reports = {0};
    struct error error;
    bool piped = text_equals(path, "-");
    const char *name = piped ? "standard input" : path;
    if (!piped && folder_exists(path)) {
        usage_error("%s is a folder; name the files in it, as in %s/*", path, path);
        return false;
    }
    if (!(piped ? triage_stream(stdin, name, &reports, &error) : triage_file(path, &reports, &error))) {
        usage_error("%s", error.text);
        return false;
    }
    if (!reports.count)
        usage_error(
            "no crash found in %s: it has no backtrace, sanitizer report, fatal error or word of a crash",
            name);
    if (reports.losses.of[LIMIT_REPORTS])
        usage_error("%s has more reports than the %zu that are kept; split it to see the other %ju", name,
                    reports.count, (uintmax_t)reports.losses.of[LIMIT_REPORTS]);
    grouping_add(grouping, piped ? "/dev/stdin" : path, &reports);
    return true;
}

static void print_losses(const struct losses *losses) {
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (losses->of[limit])
            printf("%-11s%ju %s (limit: %d)\n", "dropped", (uintmax_t)losses->of[limit],
                   limit_rows[limit].loss, limit_rows[limit].size);
}

int command_triage(int argc, char **argv) {
    bool json = false, all_frames = false;
    const struct option options[] = {
        {"--all-frames", NULL, "also show libc, sanitizer and interpreter frames", .flag = &all_frames},
        {"--json", NULL, "print one JSON object", .flag = &json},
        {0},
    };
    const struct usage usage = {
        "triage REPORT... [OPTIONS]",
        "Finds the crash reports in issue threads, mail and logs, groups duplicates, and says how to\n"
        "reproduce each crash. A REPORT is a file of up to 1 GiB, or - for standard input.\n"
        "Exit status: 0 when a report was found, 2 when none was or a file could not be read.",
        options};
    struct operands operands;
    int status = EXIT_CLEAN;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (!operands.count && !operands.rest_count)
        return usage_error("triage needs a file that holds a crash report, or - for standard input");

    struct grouping grouping = {0};
    for (int i = 0; i < operands.count + operands.rest_count; i++)
        if (!add_file(&grouping, i < operands.count ? operands.words[i] : operands.rest[i - operands.count]))
            status = EXIT_USAGE;
    grouping_finish(&grouping);
    if (json) {
        json_t *result = groups_to_json(&grouping);
        json_print(result);
        json_decref(result);
    } else {
        show_groups(stdout, &grouping, all_frames);
        print_losses(&grouping.losses);
    }
    if (!grouping.reports.count)
        status = EXIT_USAGE;
    grouping_free(&grouping);
    return status;
}
