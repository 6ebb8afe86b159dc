#include "triage/triage.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "triage/show.h"
#include "util/files.h"
#include "util/json.h"
#include "util/text.h"

// False when the file could not be read. One without a crash is only named, since a sweep of logs has many.
static bool add_file(struct grouping *grouping, const char *path, const struct triage_options *options) {
    struct crash_reports reports = {0};
    struct error error;
    bool piped = text_equals(path, "-");
    const char *name = piped ? "standard input" : path;
    if (!piped && folder_exists(path)) {
        usage_error("%s is a folder; name the files in it, as in %s/*", path, path);
        return false;
    }
    if (!(piped ? triage_stream(stdin, name, options, &reports, &error)
                : triage_file(path, options, &reports, &error))) {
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

static int triage_files(const struct option_list *files, const struct option_list *binaries, bool json,
                        bool all_frames) {
    if (!files->count)
        return usage_error("triage needs a file that holds a crash report, or - for standard input");
    VEC_EACH (path, binaries)
        if (!file_is_binary(*path))
            return usage_error("--binary takes an ELF library or program, and %s is none that can be read",
                               *path);
    const struct triage_options options = {binaries->items, binaries->count};
    struct grouping grouping = {0};
    bool all_read = true;
    VEC_EACH (path, files)
        all_read &= add_file(&grouping, *path, &options);
    grouping_finish(&grouping);
    if (json) {
        json_t *result = groups_to_json(&grouping);
        json_print(result);
        json_decref(result);
    } else {
        show_groups(stdout, &grouping, all_frames);
        print_losses(&grouping.losses);
    }
    int status = all_read && grouping.reports.count ? EXIT_CLEAN : EXIT_USAGE;
    grouping_free(&grouping);
    return status;
}

int command_triage(int argc, char **argv) {
    bool json = false, all_frames = false;
    struct option_list binaries = {0}, files = {0};
    const struct option options[] = {
        {"--binary", "FILE",
         "the library or program that crashed, to turn its offsets into lines; may be repeated",
         .list = &binaries},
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
    if (options_parse(&usage, argc, argv, &operands, &status)) {
        for (int i = 0; i < operands.count + operands.rest_count; i++) {
            const char *path = i < operands.count ? operands.words[i] : operands.rest[i - operands.count];
            struct option_list *list =
                file_is_binary(path) && operands.count + operands.rest_count > 1 ? &binaries : &files;
            VEC_PUSH(list, path);
        }
        status = triage_files(&files, &binaries, json, all_frames);
    }
    VEC_FREE(&binaries);
    VEC_FREE(&files);
    return status;
}
