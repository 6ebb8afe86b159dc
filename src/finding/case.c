#include "finding/case.h"

#include "symbols/stack_json.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void case_free(struct saved_case *saved) {
    free(saved->folder);
    json_decref(saved->json);
    target_free(&saved->target);
    plan_free(&saved->plan);
    *saved = (struct saved_case){0};
}

static char *hash_of(const struct plan *plan) {
    return text_format("%016llx", (unsigned long long)plan_hash(plan));
}

// The tape and case.json are replaced one after the other, so the tape may be one step ahead.
static bool tape_belongs(const struct saved_case *saved) {
    char *hash = hash_of(&saved->plan);
    bool belongs = text_equals(json_get_text(saved->json, "tape_hash", hash), hash) ||
                   text_equals(json_get_text(saved->json, "next_tape_hash", ""), hash);
    free(hash);
    return belongs;
}

bool case_load(struct saved_case *saved, const char *path, struct error *error) {
    *saved = (struct saved_case){0};
    bool names_file = text_equals(path_name(path), "case.json");
    saved->folder = names_file ? text_format("%.*s.", (int)(path_name(path) - path), path) : xstrdup(path);
    char *description = text_format("%s/case.json", saved->folder),
         *tape = text_format("%s/tape", saved->folder);
    bool loaded = false;
    if (access(description, F_OK) != 0)
        fail(error, "%s is not a case; name a folder that `jostle run` wrote, which holds case.json", path);
    else if (!(saved->json = json_read_versioned(description, CASE_FORMAT, error)) ||
             !plan_read(&saved->plan, tape, error))
        loaded = false;
    else if (!json_get_text(saved->json, "signature", NULL))
        fail(error, "%s is damaged: it has no \"signature\"", description);
    else if (!target_from_json(&saved->target, json_object_get(saved->json, "target"), error))
        fail(error, "%s is damaged: %s", description, error->text);
    else if (!(loaded = tape_belongs(saved)))
        fail(error,
             "%s is damaged: it is not the tape that the case was saved with; copy the case again as binary",
             tape);
    free(description);
    free(tape);
    if (!loaded)
        case_free(saved);
    return loaded;
}

static char *folder_name(const char *signature) {
    const char *frames = strstr(signature, " in "), *name = frames ? frames + 4 : signature;
    char *stem = text_format("%.*s", (int)(strcspn(name, " ") < 48 ? strcspn(name, " ") : 48), name);
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && (*at != '-' || at == stem))
            *at = '_';
    char *folder = text_format("%s-%06x", stem, (unsigned)hash_word(hash_text(signature)) & 0xFFFFFF);
    free(stem);
    return folder;
}

static bool write_json(const char *folder, const json_t *finding, struct error *error) {
    char *path = text_format("%s/case.json", folder);
    char *script_path = text_format("%s/script.py", folder);
    const char *script = json_get_text(finding, "script", NULL);
    bool written = json_write(path, finding, error) &&
                   (!script || file_write(script_path, script, strlen(script), error));
    free(script_path);
    free(path);
    return written;
}

static bool write_tape(const char *folder, const char *name, const struct plan *plan, struct error *error) {
    char *path = text_format("%s/%s", folder, name);
    bool written = plan_write(plan, path, error);
    free(path);
    return written;
}

static void set_hash(json_t *finding, const char *key, const struct plan *plan) {
    struct plan stored = {0}; // As it will read back, which drops trailing zeros.
    uint8_t *bytes = xalloc(MAX_TAPE_BYTES);
    plan_decode(&stored, bytes, plan_encode(plan, bytes));
    char *hash = hash_of(&stored);
    json_object_set_new(finding, key, json_string(hash));
    plan_free(&stored);
    free(bytes);
    free(hash);
}

char *case_save(const char *out, json_t *finding, const struct target *target, const struct plan *plan,
                const struct plan *original, struct error *error) {
    char *name = folder_name(json_get_text(finding, "signature", "finding"));
    char *folder = text_format("%s/%s", out, name),
         *partial = text_format("%s/.%s.%d.part", out, name, getpid());
    json_t *ordered = json_pack("{si ss}", "format", CASE_FORMAT, "jostle", JOSTLE_VERSION);
    json_object_set_new(finding, "target", target_to_json(target));
    set_hash(finding, "tape_hash", plan);
    json_object_update(ordered, finding);
    bool saved = folder_make(partial, error) && write_tape(partial, "tape", plan, error) &&
                 write_tape(partial, "original.tape", original, error) && write_json(partial, ordered, error);
    if (saved && renameat2(AT_FDCWD, partial, AT_FDCWD, folder, RENAME_EXCHANGE) != 0) {
        if (errno != ENOENT) // This file system cannot exchange.
            path_remove(folder);
        if (rename(partial, folder) != 0 &&
            errno != ENOTEMPTY) // Another campaign has just saved the same finding.
            saved = fail(error, "cannot write %s: %s", folder, strerror(errno));
    }
    path_remove(partial);
    json_decref(ordered);
    free(partial);
    free(name);
    if (!saved)
        free(folder);
    return saved ? folder : NULL;
}

bool case_update(const struct saved_case *saved, struct error *error) {
    set_hash(saved->json, "next_tape_hash", &saved->plan);
    if (!write_json(saved->folder, saved->json, error) ||
        !write_tape(saved->folder, "tape", &saved->plan, error))
        return false;
    json_object_del(saved->json, "next_tape_hash");
    set_hash(saved->json, "tape_hash", &saved->plan);
    return write_json(saved->folder, saved->json, error);
}

void case_to_report(const json_t *finding, struct crash_report *report) {
    *report = (struct crash_report){.kind_id = kind_named(json_get_text(finding, "kind", "")),
                                    .kind = xstrdup(json_get_text(finding, "kind", "")),
                                    .message = xstrdup(json_get_text(finding, "message", NULL))};
    const json_t *memory = json_object_get(finding, "memory"), *thread;
    size_t index;
    json_array_foreach (json_object_get(finding, "threads"), index, thread)
        if (json_is_true(json_object_get(thread, "failed")) && !report->native.count &&
            !report->python.count) {
            stack_from_json(json_object_get(thread, "native"), &report->native);
            stack_from_json(json_object_get(thread, "python"), &report->python);
        }
    stack_from_json(json_object_get(json_object_get(memory, "allocated"), "native"), &report->allocated);
    stack_from_json(json_object_get(json_object_get(memory, "freed"), "native"), &report->freed);
}
