#include "report/report.h"

#include "finding/case.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { DEEPEST_FOLDER = 64 };

static char *path_in(const char *folder, const char *name) {
    if (text_equals(folder, "."))
        return xstrdup(name);
    return text_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name);
}

static bool holds(const char *folder, const char *name) {
    char *path = path_in(folder, name);
    struct stat status;
    bool found = lstat(path, &status) == 0;
    free(path);
    return found;
}

static void skip_case(struct report *report, char *warning) {
    VEC_PUSH(&report->warnings, warning);
    report->skipped_cases++;
}

static void load_case(struct report *report, const char *folder) {
    struct error error;
    struct finding *finding = case_read_finding(folder, &error);
    if (finding)
        VEC_PUSH(&report->findings, finding);
    else
        skip_case(report, xstrdup(error.text));
}

static void load_campaign(struct report *report, const char *folder) {
    struct error error;
    struct campaign_record campaign;
    char *path = path_in(folder, "campaign.json");
    bool is_read = campaign_record_read(&campaign, path, &error);
    free(path);
    if (!is_read) {
        words_add(&report->warnings, error.text);
        return;
    }
    campaign.folder = xstrdup(folder);
    VEC_PUSH(&report->campaigns, campaign);
    // A campaign whose cases have gone must not pass for a clean one.
    VEC_EACH (name, &campaign.findings) {
        char *listed = path_in(folder, *name);
        if (!holds(listed, "case.json"))
            skip_case(report, text_format("%s/case.json is missing, though campaign.json lists it", listed));
        free(listed);
    }
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void load_folder(struct report *report, const char *folder, int depth) {
    // Links inside a tree are not followed: they may lead anywhere, and `latest` only names a sibling.
    struct stat status;
    if ((depth ? lstat : stat)(folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        counter_add(&report->visited, hash_pair(status.st_dev, status.st_ino)))
        return;
    if (depth > DEEPEST_FOLDER) {
        VEC_PUSH(&report->warnings, text_format("%s is more than %d folders deep", folder, DEEPEST_FOLDER));
        return;
    }
    if (holds(folder, "case.json")) {
        load_case(report, folder);
        return;
    }
    if (holds(folder, "campaign.json"))
        load_campaign(report, folder);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) {
        VEC_PUSH(&report->warnings, text_format("cannot read %s: %s", folder, strerror(errno)));
        return;
    }
    for (int index = 0; index < count; index++) {
        char *inner = path_in(folder, entries[index]->d_name);
        load_folder(report, inner, depth + 1);
        free(inner);
        free(entries[index]);
    }
    free((void *)entries);
}

bool report_load(struct report *report, const char *path, struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    size_t length = strlen(path);
    if (!S_ISDIR(status.st_mode)) {
        const char *name = path_name(path);
        if (!text_equals(name, "case.json") && !text_equals(name, CASE_INPUT) &&
            !text_equals(name, "campaign.json"))
            return fail(error, "%s is not a case or an output folder; give a folder that jostle run wrote",
                        path);
        length = (size_t)(name - path);
    }
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *folder = length ? text_format("%.*s", (int)length, path) : xstrdup(".");
    load_folder(report, folder, 0);
    free(folder);
    return true;
}

void report_free(struct report *report) {
    findings_free(&report->findings);
    VEC_EACH (campaign, &report->campaigns)
        campaign_record_free(campaign);
    VEC_FREE(&report->campaigns);
    words_free(&report->warnings);
    counter_free(&report->visited);
    *report = (struct report){0};
}
