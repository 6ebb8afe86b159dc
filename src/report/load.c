#include "report/report.h"

#include "util/files.h"
#include "util/json.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { CASE_FORMAT = 1, CAMPAIGN_FORMAT = 1, DEEPEST_FOLDER = 64 };

void report_add_finding(struct report *report, json_t *finding, const char *case_path) {
    VEC_PUSH(&report->findings, (struct report_item){json_incref(finding), xstrdup(case_path)});
}

void report_add_campaign(struct report *report, json_t *campaign, const char *path) {
    VEC_PUSH(&report->campaigns, (struct report_item){json_incref(campaign), xstrdup(path)});
}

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

static json_t *read_stored(const char *folder, const char *name, int newest, struct error *error) {
    char *path = path_in(folder, name);
    struct stat status;
    json_t *stored = NULL;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) // Opening a pipe would wait for ever.
        fail(error, "%s is not a regular file", path);
    else
        stored = json_read_versioned(path, newest, error);
    free(path);
    return stored;
}

static void skip_case(struct report *report, char *warning) {
    VEC_PUSH(&report->warnings, warning);
    report->skipped_cases++;
}

static void load_case(struct report *report, const char *folder) {
    struct error error;
    json_t *finding = read_stored(folder, "case.json", CASE_FORMAT, &error);
    const char *missing = !*json_get_text(finding, "kind", "")        ? "kind"
                          : !*json_get_text(finding, "signature", "") ? "signature"
                                                                      : NULL;
    if (!finding)
        skip_case(report, xstrdup(error.text));
    else if (missing)
        skip_case(report, text_format("%s/case.json is damaged: it has no \"%s\"", folder, missing));
    else
        report_add_finding(report, finding, folder);
    json_decref(finding);
}

static void load_campaign(struct report *report, const char *folder) {
    struct error error;
    json_t *campaign = read_stored(folder, "campaign.json", CAMPAIGN_FORMAT, &error);
    if (!campaign) {
        VEC_PUSH(&report->warnings, xstrdup(error.text));
        return;
    }
    report_add_campaign(report, campaign, folder);
    // A campaign whose cases have gone must not pass for a clean one.
    size_t index;
    const json_t *name;
    json_array_foreach (json_object_get(campaign, "findings"), index, name) {
        if (!json_is_string(name))
            continue;
        char *listed = path_in(folder, json_string_value(name));
        if (!holds(listed, "case.json"))
            skip_case(report, text_format("%s/case.json is missing, though campaign.json lists it", listed));
        free(listed);
    }
    json_decref(campaign);
}

static bool first_visit(struct report *report, const struct stat *folder) {
    char key[48];
    snprintf(key, sizeof key, "%llx:%llx", (unsigned long long)folder->st_dev,
             (unsigned long long)folder->st_ino);
    if (!report->visited)
        report->visited = json_object();
    return !json_object_get(report->visited, key) &&
           json_object_set_new(report->visited, key, json_true()) == 0;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void load_folder(struct report *report, const char *folder, int depth) {
    // Links inside a tree are not followed: they may lead anywhere, and `latest` only names a sibling.
    struct stat status;
    if ((depth ? lstat : stat)(folder, &status) != 0 || !S_ISDIR(status.st_mode) || depth > DEEPEST_FOLDER ||
        !first_visit(report, &status))
        return;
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
        if (!text_equals(name, "case.json") && !text_equals(name, "campaign.json"))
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

static void free_item(struct report_item *item) {
    json_decref(item->json);
    free(item->path);
}

void report_free(struct report *report) {
    VEC_EACH (item, &report->findings)
        free_item(item);
    VEC_EACH (item, &report->campaigns)
        free_item(item);
    VEC_EACH (warning, &report->warnings)
        free(*warning);
    VEC_FREE(&report->findings);
    VEC_FREE(&report->campaigns);
    VEC_FREE(&report->warnings);
    json_decref(report->visited);
    *report = (struct report){0};
}
