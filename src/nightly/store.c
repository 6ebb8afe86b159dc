#include "nightly/store.h"

#include "exec/driver.h"
#include "report/report.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { REMEMBERED_SHARDS = 4096 };

static bool list_holds(const json_t *list, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equals(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

void night_warn(struct night *night, const char *format, ...) {
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    if (list_holds(night->warnings, warning.text))
        return;
    json_array_append_new(night->warnings, json_text(warning.text));
    fflush(night->out);
    fputs("jostle: warning: ", stderr);
    text_print_inert(stderr, warning.text);
    fputc('\n', stderr);
}

char *store_corpus(const struct night *night, const struct job *job) {
    return text_format("%s/kept/corpus/%s", night->folder, job->name);
}

char *store_cases(const struct night *night, const struct job *job) {
    return text_format("%s/kept/cases/%s", night->folder, job->name);
}

int store_lock(const struct night *night, const char *name, struct error *error) {
    if (!folder_make(night->folder, error)) {
        fail(error, "%s; choose another folder with --out", error->text);
        return -1;
    }
    char *path = text_format("%s/.%s.lock", night->folder, name);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool is_held = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
    if (lock >= 0 && !is_held && errno == EWOULDBLOCK) {
        if (!text_equals(name, KEPT_LOCK))
            fprintf(stderr, "jostle: waiting for another run that holds %s\n", path);
        is_held = !drivers_interrupted && flock(lock, LOCK_EX) == 0;
    }
    if (!is_held)
        fail(error, "cannot lock %s: %s", path, drivers_interrupted ? "interrupted" : strerror(errno));
    if (!is_held && lock >= 0)
        close(lock);
    free(path);
    return is_held ? lock : -1;
}

json_t *state_read(struct night *night, struct error *error) {
    char *path = text_format("%s/kept/state.json", night->folder);
    json_t *state = access(path, F_OK) == 0 ? json_read_versioned(path, INT32_MAX, error) : json_object();
    if (!state) {
        night_warn(night, "%s; the count of nights starts again", error->text);
        state = json_object();
    } else if (json_get_integer(state, "format", 0) > STATE_FORMAT) {
        fail(error, "%s was written by a newer Jostle; upgrade, or choose another folder with --out", path);
        json_decref(state);
        state = NULL;
    }
    free(path);
    return state;
}

bool state_has_merged(const json_t *state, const char *shard_id) {
    return list_holds(json_object_get(state, "merged"), shard_id);
}

bool state_close_night(const struct night *night, json_t *state, const json_t *shard_ids,
                       struct error *error) {
    json_t *merged = json_array();
    bool is_new = false;
    json_array_extend(merged, json_object_get(state, "merged"));
    for (size_t i = 0; i < json_array_size(shard_ids); i++)
        if (!list_holds(merged, json_string_value(json_array_get(shard_ids, i)))) {
            json_array_append(merged, json_array_get(shard_ids, i));
            is_new = true;
        }
    while (json_array_size(merged) > REMEMBERED_SHARDS)
        json_array_remove(merged, 0);
    json_t *next = json_pack("{si sI so}", "format", STATE_FORMAT, "nights",
                             (json_get_integer(state, "nights", 0) & INT32_MAX) + is_new, "merged", merged);
    char *folder = text_format("%s/kept", night->folder), *path = text_format("%s/state.json", folder);
    bool written = folder_make(folder, error) && json_write(path, next, error);
    json_decref(next);
    free(folder);
    free(path);
    return written;
}

void cases_read(struct night *night, const char *folder, struct saved_cases *cases) {
    struct report found = {0};
    struct error problem;
    if (folder_exists(folder) && !report_load(&found, folder, &problem))
        night_warn(night, "%s", problem.text);
    VEC_EACH (warning, &found.warnings)
        night_warn(night, "%s; it was skipped", *warning);
    VEC_EACH (item, &found.findings) {
        struct saved_case saved;
        if (case_load(&saved, item->path, &problem))
            VEC_PUSH(cases, saved);
        else
            night_warn(night, "%s; it was skipped", problem.text);
    }
    report_free(&found);
}

void cases_free(struct saved_cases *cases) {
    VEC_EACH (saved, cases)
        case_free(saved);
    VEC_FREE(cases);
}

const char *case_signature(const struct saved_case *saved) {
    return json_get_text(saved->json, "signature", "");
}

const char *case_history(const struct saved_case *saved, const char *key) {
    return json_get_text(json_object_get(saved->json, "nightly"), key, NULL);
}
