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

void night_warn(struct night *night, const char *format, ...) {
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    if (words_hold(&night->warnings, warning.text))
        return;
    words_add(&night->warnings, warning.text);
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

bool state_read(struct night *night, struct night_state *state, struct error *error) {
    char *path = text_format("%s/kept/state.json", night->folder);
    json_t *json = access(path, F_OK) == 0 ? schema_load(path, INT32_MAX, error) : json_object();
    bool is_newer = json_get_integer(json, "format", 0) > STATE_FORMAT;
    if (!json)
        night_warn(night, "%s; the count of nights starts again", error->text);
    if (is_newer)
        fail(error, "%s was written by a newer Jostle; upgrade, or choose another folder with --out", path);
    schema_read(&night_state_schema, json, state);
    json_decref(json);
    free(path);
    return !is_newer;
}

bool state_close_night(const struct night *night, struct night_state *state, const struct words *shard_ids,
                       struct error *error) {
    size_t before = state->merged.count;
    VEC_EACH (id, shard_ids)
        if (!words_hold(&state->merged, *id))
            words_add(&state->merged, *id);
    struct night_state next = {state->nights + (state->merged.count > before), state->merged};
    if (next.merged.count > REMEMBERED_SHARDS) {
        next.merged.items += next.merged.count - REMEMBERED_SHARDS;
        next.merged.count = REMEMBERED_SHARDS;
    }
    char *folder = text_format("%s/kept", night->folder), *path = text_format("%s/state.json", folder);
    bool written = folder_make(folder, error) &&
                   schema_write_file(&night_state_schema, &next, path, STATE_FORMAT, error);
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
        if (case_load(&saved, (*item)->folder, &problem))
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
