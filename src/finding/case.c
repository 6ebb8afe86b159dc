#include "finding/case.h"

#include "finding/cause.h"
#include "finding/checkout.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void case_free(struct saved_case *saved) {
    finding_free(saved->finding);
    target_free(&saved->target);
    plan_free(&saved->plan);
    free(saved->checkout);
    *saved = (struct saved_case){0};
}

static char *hash_of(const struct plan *plan) {
    return text_format("%016llx", (unsigned long long)plan_hash(plan));
}

// The tape and case.json are replaced one after the other, so the tape may be one step ahead.
static bool tape_belongs(const struct saved_case *saved) {
    char *hash = hash_of(&saved->plan);
    bool belongs = !saved->finding->tape_hash || text_equals(saved->finding->tape_hash, hash) ||
                   text_equals(saved->finding->next_tape_hash, hash);
    free(hash);
    return belongs;
}

struct finding *case_read_finding(const char *folder, struct error *error) {
    char *path = text_equals(folder, ".") ? xstrdup("case.json") : text_format("%s/case.json", folder);
    json_t *json = schema_load(path, CASE_FORMAT, error);
    struct finding *finding = finding_from_json(json);
    bool has_kind = finding->kind.name && *finding->kind.name,
         is_whole = has_kind && finding->signature && *finding->signature;
    if (json && !is_whole)
        fail(error, "%s is damaged: it has no \"%s\"", path, has_kind ? "signature" : "kind");
    finding->folder = xstrdup(folder);
    if (!is_whole)
        finding_free(finding);
    json_decref(json);
    free(path);
    return is_whole ? finding : NULL;
}

bool case_load(struct saved_case *saved, const char *path, struct error *error) {
    *saved = (struct saved_case){0};
    bool names_file = !folder_exists(path) &&
                      (text_equals(path_name(path), "case.json") || text_equals(path_name(path), CASE_INPUT));
    char *folder = names_file ? text_format("%.*s.", (int)(path_name(path) - path), path) : xstrdup(path);
    char *description = text_format("%s/case.json", folder), *tape = text_format("%s/tape", folder);
    bool loaded = false;
    if (access(description, F_OK) != 0)
        fail(error, "%s is not a case; name a folder that `jostle run` wrote, which holds case.json", path);
    else if (!(saved->finding = case_read_finding(folder, error)) || !plan_read(&saved->plan, tape, error))
        loaded = false;
    else if (!target_from_json(&saved->target, json_object_get(saved->finding->stored, "target"), error))
        fail(error, "%s is damaged: %s", description, error->text);
    else if (!(loaded = tape_belongs(saved)))
        fail(error,
             "%s is damaged: it is not the tape that the case was saved with; copy the case again as binary",
             tape);
    free(folder);
    free(description);
    free(tape);
    if (loaded)
        saved->checkout = checkout_follow(saved);
    else
        case_free(saved);
    return loaded;
}

static char *folder_name(const char *signature, uint64_t hash) {
    const char *frames = strstr(signature, " in "), *name = frames ? frames + 4 : signature;
    char *stem = text_format("%.*s", (int)(strcspn(name, " ") < 48 ? strcspn(name, " ") : 48), name);
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && (*at != '-' || at == stem))
            *at = '_';
    char *folder = text_format("%s-%06x", stem, (unsigned)hash_word(hash) & 0xFFFFFF);
    free(stem);
    return folder;
}

enum tenant { TENANT_NONE, TENANT_SAME_CAUSE, TENANT_OTHER_CAUSE };

static enum tenant tenant_of(const char *out, const char *name, const struct finding *finding) {
    struct error unreadable;
    char *folder = text_format("%s/%s", out, name);
    struct finding *tenant = case_read_finding(folder, &unreadable);
    enum tenant answer = !tenant                       ? TENANT_NONE
                         : same_cause(tenant, finding) ? TENANT_SAME_CAUSE
                                                       : TENANT_OTHER_CAUSE;
    finding_free(tenant);
    free(folder);
    return answer;
}

// The signature names the folder, unless another bug with that signature has it.
static char *choose_folder(const char *out, const struct finding *finding) {
    char *plain = folder_name(finding->signature, hash_text(finding->signature)),
         *own = folder_name(finding->signature,
                            hash_pair(hash_text(finding->signature), hash_text(finding_key(finding))));
    bool needs_own = tenant_of(out, own, finding) == TENANT_SAME_CAUSE ||
                     tenant_of(out, plain, finding) == TENANT_OTHER_CAUSE;
    free(needs_own ? plain : own);
    return needs_own ? own : plain;
}

char *case_key(const struct finding *finding) {
    char *plain = folder_name(finding->signature, hash_text(finding->signature));
    bool is_first =
        !finding->cause.identity || !finding->folder || text_equals(path_name(finding->folder), plain);
    free(plain);
    return is_first ? xstrdup(finding->signature)
                    : text_format("%s; %s", finding->signature, finding->cause.identity);
}

static void note_where_saved(struct finding *finding, const char *out, const char *name) {
    char *real = realpath(out, NULL);
    free(finding->saved_in);
    finding->saved_in = real ? text_format("%s/%s", real, name) : NULL;
    free(real);
}

static bool write_finding(const char *folder, const struct finding *finding, struct error *error) {
    char *path = text_format("%s/case.json", folder), *script_path = text_format("%s/script.py", folder);
    json_t *json = json_pack("{si ss}", "format", CASE_FORMAT, "jostle", JOSTLE_VERSION);
    json_object_update_new(json, finding_to_json(finding));
    bool written =
        json_write(path, json, error) &&
        (!finding->script || file_write(script_path, finding->script, strlen(finding->script), error));
    json_decref(json);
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

static void set_hash(char **hash, const struct plan *plan) {
    struct plan stored = {0}; // as it will read back, without trailing zeros
    uint8_t *bytes = xalloc(MAX_TAPE_BYTES);
    plan_decode(&stored, bytes, plan_encode(plan, bytes));
    free(*hash);
    *hash = hash_of(&stored);
    plan_free(&stored);
    free(bytes);
}

bool case_save(const char *out, struct finding *finding, const struct target *target, const struct plan *plan,
               const struct plan *original, struct error *error) {
    char *name = choose_folder(out, finding), *folder = text_format("%s/%s", out, name),
         *partial = text_format("%s/.%s.%d.part", out, name, getpid());
    target_free(&finding->target);
    target_copy(&finding->target, target);
    finding->target.leaks = finding->needs_many_calls;
    set_hash(&finding->tape_hash, plan);
    bool saved = folder_make(partial, error);
    note_where_saved(finding, out, name);
    saved = saved && write_tape(partial, "tape", plan, error) &&
            write_tape(partial, "original.tape", original, error) && write_finding(partial, finding, error);
    if (saved && renameat2(AT_FDCWD, partial, AT_FDCWD, folder, RENAME_EXCHANGE) != 0) {
        if (errno != ENOENT) // This file system cannot exchange.
            path_remove(folder);
        if (rename(partial, folder) != 0 &&
            errno != ENOTEMPTY) // Another campaign has just saved the same finding.
            saved = fail(error, "cannot write %s: %s", folder, strerror(errno));
    }
    path_remove(partial);
    free(partial);
    free(name);
    free(finding->folder);
    finding->folder = folder;
    return saved;
}

bool case_add_form(const char *folder, const struct finding *form, struct error *error) {
    struct finding *finding = case_read_finding(folder, error);
    bool works = finding && (!cause_add_form(finding, form) || write_finding(folder, finding, error));
    finding_free(finding);
    return works;
}

bool case_update(const struct saved_case *saved, struct error *error) {
    struct finding *finding = saved->finding;
    set_hash(&finding->next_tape_hash, &saved->plan);
    if (!write_finding(finding->folder, finding, error) ||
        !write_tape(finding->folder, "tape", &saved->plan, error))
        return false;
    free(finding->tape_hash);
    finding->tape_hash = finding->next_tape_hash;
    finding->next_tape_hash = NULL;
    return write_finding(finding->folder, finding, error);
}
