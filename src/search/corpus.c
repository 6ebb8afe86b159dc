#include "search/corpus.h"

#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// Of the tape as it will read back, which drops trailing zeros.
char *corpus_name(const struct plan *plan) {
    struct plan stored = *plan;
    while (stored.data.count && !stored.data.items[stored.data.count - 1])
        stored.data.count--;
    return text_format("%016llx.tape", (unsigned long long)plan_hash(&stored));
}

static bool is_hash_name(const char *name) {
    return strspn(name, "0123456789abcdef") == 16 && text_equals(name + 16, ".tape");
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void read_tape(struct corpus *corpus, const char *path) {
    struct corpus_tape tape = {0};
    struct error problem;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return;
    bool is_good = plan_read(&tape.plan, path, &problem);
    tape.name = corpus_name(&tape.plan);
    if (is_good && is_hash_name(path_name(path)) && !text_equals(tape.name, path_name(path))) {
        is_good = fail(&problem, "%s is damaged: it is not the tape that was saved under that name", path);
        VEC_PUSH(&corpus->damaged, xstrdup(path));
    }
    if (is_good) {
        VEC_PUSH(&corpus->tapes, tape);
        return;
    }
    VEC_PUSH(&corpus->problems, xstrdup(problem.text));
    plan_free(&tape.plan);
    free(tape.name);
}

static int by_simplicity(const void *left, const void *right) {
    const struct corpus_tape *first = left, *second = right;
    size_t sizes[] = {plan_size(&first->plan), plan_size(&second->plan)};
    return sizes[0] == sizes[1] ? strcmp(first->name, second->name) : sizes[0] < sizes[1] ? -1 : 1;
}

static void put_in_order(struct corpus *corpus) {
    if (!corpus->tapes.count)
        return;
    qsort(corpus->tapes.items, corpus->tapes.count, sizeof *corpus->tapes.items, by_simplicity);
    size_t kept = 1;
    for (size_t i = 1; i < corpus->tapes.count; i++) {
        struct corpus_tape tape = corpus->tapes.items[i];
        if (text_equals(tape.name, corpus->tapes.items[kept - 1].name)) {
            plan_free(&tape.plan);
            free(tape.name);
        } else {
            corpus->tapes.items[kept++] = tape;
        }
    }
    corpus->tapes.count = kept;
}

void corpus_read(struct corpus *corpus, const char *folder) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0 && errno != ENOENT)
        VEC_PUSH(&corpus->problems, text_format("cannot read %s: %s", folder, strerror(errno)));
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s/%s", folder, entries[i]->d_name);
        read_tape(corpus, path);
        free(path);
        free(entries[i]);
    }
    free((void *)entries);
    put_in_order(corpus);
}

bool corpus_write(const char *folder, const struct plan *plan, struct error *error) {
    char *name = corpus_name(plan), *path = text_format("%s/%s", folder, name);
    bool written = !plan_size(plan) || (folder_make(folder, error) && plan_write(plan, path, error));
    free(name);
    free(path);
    return written;
}

void corpus_free(struct corpus *corpus) {
    VEC_EACH (tape, &corpus->tapes) {
        plan_free(&tape->plan);
        free(tape->name);
    }
    VEC_EACH (problem, &corpus->problems)
        free(*problem);
    VEC_EACH (path, &corpus->damaged)
        free(*path);
    VEC_FREE(&corpus->tapes);
    VEC_FREE(&corpus->problems);
    VEC_FREE(&corpus->damaged);
}
