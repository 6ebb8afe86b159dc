#include "campaign/changed_files.h"

#include "util/text.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// The answer is only a hint, so a large tree is not searched to its end.
enum { MOST_NAMED = 3, DEEPEST = 3, MOST_ENTRIES = 20000 };

static bool is_newer(const struct stat *status, struct timespec since) {
    return status->st_ctim.tv_sec != since.tv_sec ? status->st_ctim.tv_sec > since.tv_sec
                                                  : status->st_ctim.tv_nsec > since.tv_nsec;
}

static int by_name(const FTSENT **first, const FTSENT **second) {
    return strcmp((*first)->fts_name, (*second)->fts_name);
}

char *changed_files(const char *folder, struct timespec since, const char *ignored) {
    struct stat own = {0};
    stat(ignored, &own);
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, by_name);
    char *names = NULL;
    size_t count = 0;
    FTSENT *entry;
    for (size_t seen = 0; tree && seen < MOST_ENTRIES && (entry = fts_read(tree)); seen++) {
        bool is_folder = entry->fts_info == FTS_D;
        if (!entry->fts_level || !(is_folder || entry->fts_info == FTS_F || entry->fts_info == FTS_DEFAULT))
            continue;
        bool is_ignored =
            (entry->fts_statp->st_ino == own.st_ino && entry->fts_statp->st_dev == own.st_dev) ||
            text_equals(entry->fts_name, ".git") || text_equals(entry->fts_name, "__pycache__");
        bool has_changed = !is_ignored && is_newer(entry->fts_statp, since);
        if (has_changed && count++ < MOST_NAMED)
            text_append(&names, "%s%s%s", names ? ", " : "", entry->fts_path + strlen(folder) + 1,
                        is_folder ? "/" : "");
        if (is_ignored || entry->fts_level == DEEPEST)
            fts_set(tree, entry, FTS_SKIP);
    }
    if (count > MOST_NAMED)
        text_append(&names, " and %zu more", count - MOST_NAMED);
    if (tree)
        fts_close(tree);
    return names;
}
