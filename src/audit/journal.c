// Takes in what the interpreter has learned. docs/audit.md lists the records.
#include "audit/audit_state.h"

#include "util/text.h"

#include <glib.h>
#include <string.h>

void use_free(struct use *use) {
    words_free(&use->own);
    free(use->text);
    free(use);
}

void subject_free(void *data) {
    struct subject *subject = data;
    free(subject->text);
    words_free(&subject->later);
    free(subject);
}

static bool is_set(const json_t *record, const char *key) {
    return json_is_true(json_object_get(record, key));
}

static struct subject *subject_of(struct audit *audit, const json_t *record) {
    const char *text = json_get_text(record, "subject", "");
    struct subject *subject = g_hash_table_lookup(audit->subjects, text);
    if (!subject && *text) {
        subject = xalloc(sizeof *subject);
        subject->text = xstrdup(text);
        g_hash_table_insert(audit->subjects, subject->text, subject);
    }
    return subject;
}

// What a pair does afterwards is part of its serial answers, so those are void once it changes.
static void take_subject(struct audit *audit, const json_t *record) {
    struct subject *subject = subject_of(audit, record);
    if (!subject || subject->is_fixed)
        return;
    words_free(&subject->later);
    words_from_json(&subject->later, json_object_get(record, "later"));
    subject->is_singleton = is_set(record, "singleton");
    subject->is_atomic = is_set(record, "atomic");
}

static void take_use(struct audit *audit, const json_t *record, struct callable *callable) {
    struct use *use = xalloc(sizeof *use);
    *use = (struct use){callable,
                        subject_of(audit, record),
                        .text = xstrdup(json_get_text(record, "text", "None")),
                        .changes = is_set(record, "changes"),
                        .is_atomic = is_set(record, "atomic"),
                        .is_dull = is_set(record, "dull"),
                        .is_direct = is_set(record, "direct"),
                        .has_callback = is_set(record, "callback"),
                        .is_foreign = is_set(record, "foreign")};
    words_from_json(&use->own, json_object_get(record, "own"));
    use->hash = hash_pair(hash_text(use->text), use->subject ? hash_text(use->subject->text) : 0);
    VEC_EACH (text, &use->own)
        use->hash = hash_pair(use->hash, hash_text(*text));
    if (g_hash_table_contains(audit->uses_by_hash, (void *)use->hash)) {
        use_free(use);
        return;
    }
    use->rank = callable->uses++;
    g_hash_table_insert(audit->uses_by_hash, (void *)use->hash, use);
    VEC_PUSH(&audit->uses, use);
}

static void explain(struct callable *callable, const char *why) {
    free(callable->why_not_called);
    callable->why_not_called = xstrdup(why);
}

static void take_binaries(struct audit *audit, json_t *binaries) {
    const char *path;
    json_t *size;
    audit->summary.code_bytes = 0;
    bool has_interpreter = false;
    json_object_foreach (binaries, path, size) {
        audit->summary.code_bytes += json_integer_value(size);
        has_interpreter |= !strstr(path, ".so") || strstr(path, "/libpython");
    }
    if (has_interpreter)
        audit->summary.code_bytes = 0;
}

static struct callable *named_by(struct audit *audit, const json_t *record, const char *key) {
    const char *name = json_get_text(record, key, NULL);
    return name ? table_callable(&audit->summary.table, name) : NULL;
}

bool journal_take(struct audit *audit, const json_t *record) {
    struct callable *callable;
    if ((callable = named_by(audit, record, "use"))) {
        take_use(audit, record, callable);
    } else if (json_object_get(record, "later")) {
        take_subject(audit, record);
    } else if (json_object_get(record, "binaries")) {
        take_binaries(audit, json_object_get(record, "binaries"));
    } else if ((callable = named_by(audit, record, "fails"))) {
        explain(callable, json_get_text(record, "why", NULL));
        callable->has_raised |= is_set(record, "has_run");
    } else if ((callable = named_by(audit, record, "callable"))) {
        bool is_new = !callable->is_listed && !callable->is_absent;
        callable->is_listed = !callable->is_absent;
        callable->is_native = is_set(record, "native");
        return is_new;
    } else if ((callable = named_by(audit, record, "absent"))) {
        callable->is_absent = true;
        callable->is_listed = false;
        return true;
    } else if ((callable = named_by(audit, record, "works"))) {
        callable->was_called = true;
        return true;
    } else if ((callable = named_by(audit, record, "broke"))) {
        explain(callable, json_get_text(record, "how", NULL));
        return true;
    } else {
        if (json_get_text(record, "import", NULL))
            survey_add_import(audit, json_get_text(record, "import", NULL));
        return !json_object_get(record, "finished");
    }
    return false;
}

void journal_add(struct audit *audit, const char *lines, bool is_new) {
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        size_t length = (size_t)(end + 1 - lines);
        json_t *record = json_loadb(lines, length, 0, NULL);
        bool is_needed = json_is_object(record) && journal_take(audit, record);
        if (is_needed)
            g_string_append_len(audit->learning.journal, lines, (gssize)length);
        bool is_repeat = !is_needed && json_object_get(record, "callable");
        if (is_new && record && !is_repeat)
            fwrite(lines, 1, length, audit->journal_file);
        audit->learning.is_over |= is_new && json_object_get(record, "finished");
        json_decref(record);
    }
    if (is_new)
        fflush(audit->journal_file);
}
