// Keeps an audit's work for the next one (docs/audit.md). The journal is source text, and stays good when the
// package is rebuilt. The log names instructions, and holds only for one build.
#include "audit/audit_state.h"

#include "audit/report.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { JOURNAL_FORMAT = 1, LOG_FORMAT = 1, LARGEST_JOURNAL = 256 << 20 };

enum entry_kind {
    ENTRY_HEADER = 0x4C41534A,
    ENTRY_FOOTPRINT = 1,
    ENTRY_UNUSABLE,
    ENTRY_SHOT,
    ENTRY_DONE,
    ENTRY_COVERAGE
};

struct entry {
    uint32_t kind, count; // A footprint is followed by `count` touches.
    uint64_t key;
};

static char *path_of(const struct audit *audit, const char *name) {
    return text_format("%s/%s", audit->options.memory ? audit->options.memory : audit->summary.folder, name);
}

static void keep(struct audit *audit, struct entry entry) {
    fwrite(&entry, sizeof entry, 1, audit->log_file);
}

void memory_keep_footprint(struct audit *audit, const struct use *use, const struct touch *touches,
                           size_t count) {
    keep(audit,
         (struct entry){use->is_unusable ? ENTRY_UNUSABLE : ENTRY_FOOTPRINT, (uint32_t)count, use->hash});
    fwrite(touches, sizeof *touches, count, audit->log_file);
}

void memory_keep_shot(struct audit *audit, uint64_t key) {
    keep(audit, (struct entry){ENTRY_SHOT, .key = key});
}

bool memory_begin_once(struct audit *audit, uint64_t key) {
    if (counter_add(&audit->done, key))
        return false;
    keep(audit, (struct entry){ENTRY_DONE, .key = key});
    return true;
}

static bool take_footprint(struct audit *audit, struct entry entry, struct touch *touches) {
    struct use *use = g_hash_table_lookup(audit->uses_by_hash, (void *)entry.key);
    if (entry.count > MAX_TOUCHES ||
        fread(touches, sizeof *touches, entry.count, audit->log_file) != entry.count)
        return false;
    if (use && !use->is_traced) {
        use->is_traced = true;
        use->is_unusable = entry.kind == ENTRY_UNUSABLE;
        audit->summary.traced += !use->is_unusable;
        conflicts_add(audit->conflicts, use, touches, entry.count);
    }
    return true;
}

// Returns the length of what is whole. An audit that was killed may have left half an entry.
static long read_log(struct audit *audit, struct entry header) {
    struct touch *touches = xalloc(MAX_TOUCHES * sizeof *touches);
    struct entry entry;
    long length = 0;
    for (; fread(&entry, sizeof entry, 1, audit->log_file) == 1; length = ftell(audit->log_file)) {
        if (!length && memcmp(&entry, &header, sizeof entry) != 0)
            break;
        if (entry.kind == ENTRY_SHOT)
            conflicts_skip(audit->conflicts, entry.key);
        else if (entry.kind == ENTRY_DONE)
            counter_add(&audit->done, entry.key);
        else if (entry.kind == ENTRY_COVERAGE)
            audit->kept_coverage[entry.count % COVERAGE_WORDS] =
                audit->coverage[entry.count % COVERAGE_WORDS] |= entry.key;
        else if (length && !take_footprint(audit, entry, touches))
            break;
    }
    free(touches);
    return length;
}

static void take_cell(struct verdict_cell *cell, const json_t *json) {
    cell->schedules = json_get_integer(json, "schedules", 0) & INT32_MAX;
    enum mark mark = mark_named(json_get_text(json, "verdict", NULL));
    bool is_confirmed = json_is_true(json_object_get(json, "confirmed"));
    if (is_confirmed || mark == MARK_RACY) // Any other failure has to be met again, to get its finding.
        verdict_worsen(cell, mark, is_confirmed, json_get_text(json, "detail", NULL));
}

// False if a case is gone. All is then tried again, so that it comes back.
static bool read_verdicts(struct audit *audit, const json_t *stored) {
    struct table *table = &audit->summary.table;
    size_t index;
    json_t *each;
    json_array_foreach (audit->options.cases_are_elsewhere ? NULL : json_object_get(stored, "findings"),
                        index, each) {
        char *folder = text_format("%s/%s", audit->options.out, path_name(json_get_text(each, "case", "")));
        bool is_there = findings_take_stored(audit, folder);
        free(folder);
        if (!is_there)
            return false;
    }
    json_array_foreach (json_object_get(stored, "callables"), index, each)
        take_cell(&table_callable(table, json_get_text(each, "name", ""))->verdict, each);
    json_array_foreach (json_object_get(stored, "pairs"), index, each) {
        struct words calls = {0};
        words_from_json(&calls, json_object_get(each, "calls"));
        if (calls.count == LANES)
            take_cell(&table_pair(table, table_callable(table, calls.items[0]),
                                  table_callable(table, calls.items[1]),
                                  sharing_named(json_get_text(each, "sharing", NULL)))
                           ->verdict,
                      each);
        words_free(&calls);
    }
    return true;
}

static FILE *open_own(const struct audit *audit, const char *name, struct error *error) {
    char *path = path_of(audit, name);
    FILE *file = fopen(path, "a+e");
    if (!file)
        fail(error, "cannot write %s: %s; choose another folder with --out", path, strerror(errno));
    free(path);
    return file;
}

static bool cut(FILE *file, long length, struct error *error) {
    return (ftruncate(fileno(file), length) == 0 && fseek(file, 0, SEEK_END) == 0) ||
           fail(error, "cannot write what the audit learns: %s", strerror(errno));
}

static bool open_journal(struct audit *audit, struct error *error) {
    if (!(audit->journal_file = open_own(audit, "learned.jsonl", error)))
        return false;
    char *path = path_of(audit, "learned.jsonl"), *text = NULL;
    bool works = flock(fileno(audit->journal_file), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
                 fail(error, "another audit is using %s; give this one another --out, or a --shard", path);
    works = works && (text = file_read(path, LARGEST_JOURNAL, NULL, error));
    json_t *header =
        works && !audit->options.starts_afresh ? json_loadb(text, strcspn(text, "\n"), 0, NULL) : NULL;
    if (json_get_integer(header, "format", 0) > JOURNAL_FORMAT)
        works = fail(error, "a newer Jostle wrote %s; upgrade, or start again with --afresh", path);
    char *version = text_format("%.*s", (int)sizeof audit->abilities.version, audit->abilities.version);
    json_t *own = json_pack("{si so so}", "format", JOURNAL_FORMAT, "module",
                            json_text(audit->options.module), "python", json_text(version));
    if (works && text && json_equal(header, own) && strchr(text, '\n')) {
        journal_add(audit, strchr(text, '\n') + 1, false);
        works = cut(audit->journal_file, strrchr(text, '\n') + 1 - text, error);
    } else if (works && (works = cut(audit->journal_file, 0, error))) {
        json_dumpf(own, audit->journal_file, 0);
        fputc('\n', audit->journal_file);
    }
    json_decref(header);
    json_decref(own);
    free(version);
    free(text);
    free(path);
    return works;
}

static bool open_log(struct audit *audit, struct error *error) {
    if (!(audit->log_file = open_own(audit, "tried.bin", error)))
        return false;
    struct error unreadable;
    struct entry header = {ENTRY_HEADER, LOG_FORMAT, hash_pair(audit->build, sizeof(struct touch))},
                 first = {0};
    char *path = path_of(audit, "audit.json");
    json_t *stored = json_read_versioned(path, AUDIT_FORMAT, &unreadable);
    bool resumes = audit->uses.count && stored && fread(&first, sizeof first, 1, audit->log_file) == 1 &&
                   memcmp(&first, &header, sizeof first) == 0 && read_verdicts(audit, stored);
    resumes = resumes && fseek(audit->log_file, 0, SEEK_SET) == 0;
    bool works = cut(audit->log_file, resumes ? read_log(audit, header) : 0, error);
    if (!resumes)
        keep(audit, header);
    if (audit->uses.count)
        audit_note(audit, resumes ? "It went on from an earlier audit; --afresh starts again."
                                  : "It used the calls that an earlier audit learned, and tried them anew.");
    json_decref(stored);
    free(path);
    return works;
}

bool memory_open(struct audit *audit, struct error *error) {
    return folder_make(audit->summary.folder, error) &&
           (!audit->options.memory || folder_make(audit->options.memory, error)) &&
           open_journal(audit, error) && open_log(audit, error);
}

bool memory_close(struct audit *audit, struct error *error) {
    for (uint32_t i = 0; i < COVERAGE_WORDS; i++)
        if (audit->coverage[i] != audit->kept_coverage[i])
            keep(audit, (struct entry){ENTRY_COVERAGE, i, audit->coverage[i]});
    if (fflush(audit->log_file) != 0 || fflush(audit->journal_file) != 0 || ferror(audit->log_file) ||
        ferror(audit->journal_file))
        return fail(error, "cannot write what the audit learned: %s", strerror(errno));
    char *path = path_of(audit, "audit.json");
    bool works = !audit->options.memory || audit_write_json(&audit->summary, path, error);
    free(path);
    return works;
}
