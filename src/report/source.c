#include "report/source.h"

#include "util/files.h"
#include "util/memory.h"
#include "util/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_SOURCE = 4 << 20 };

static bool holds_repository(const char *folder) {
    char *marker = text_format("%s/.git", folder);
    bool found = access(marker, F_OK) == 0;
    free(marker);
    return found;
}

char *source_root_find(const char *given) {
    char *start = realpath(given ? given : ".", NULL);
    if (!start || given)
        return start ? start : path_absolute(given ? given : ".");
    char *folder = xstrdup(start), *slash;
    while (!holds_repository(folder) && (slash = strrchr(folder, '/')))
        *slash = '\0';
    bool found = *folder;
    free(found ? start : folder);
    return found ? folder : start;
}

static const char *below(const char *path, const char *folder) {
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return *folder && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

static char *real_path_in(const char *folder, const char *name) {
    char *joined = text_format("%s/%s", folder, name), *real = realpath(joined, NULL);
    free(joined);
    return real;
}

char *source_locate(const struct finding *finding, const char *file, const char *root) {
    if (!file || !*file)
        return NULL;
    const char *folder = finding->target.folder ? finding->target.folder : root;
    char *found = file[0] == '/' ? realpath(file, NULL) : real_path_in(folder, file);
    const char *relative = file[0] == '/' ? below(file, folder) : file;
    return found || !relative ? found : real_path_in(root, relative);
}

const char *source_below_root(const char *path, const char *root) {
    const char *relative = path ? below(path, root) : NULL;
    return relative && !strstr(relative, "site-packages/") && !strstr(relative, "dist-packages/") ? relative
                                                                                                  : NULL;
}

static bool named_like_source(const char *path) {
    static const char *const endings[] = {".c",   ".h",   ".cc",  ".cpp", ".cxx", ".c++", ".hh",  ".hpp",
                                          ".hxx", ".inc", ".inl", ".ipp", ".tcc", ".cu",  ".cuh", ".m",
                                          ".mm",  ".s",   ".rs",  ".go",  ".zig", ".f",   ".f90", ".py",
                                          ".pyx", ".pxd", ".pxi", ".src", ".i"};
    const char *ending = strrchr(path_name(path), '.');
    for (size_t index = 0; ending && index < COUNT_OF(endings); index++)
        if (strcasecmp(ending, endings[index]) == 0)
            return true;
    return false;
}

bool source_read(const char *path, struct source *source) {
    *source = (struct source){0};
    struct stat status;
    if (!path || !named_like_source(path) || lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0 || status.st_size > LARGEST_SOURCE)
        return false;
    struct error error;
    size_t size = 0;
    char *text = file_read(path, LARGEST_SOURCE, &size, &error);
    if (!text || strlen(text) != size) {
        free(text);
        return false;
    }
    *source = (struct source){text, status.st_mtime};
    return true;
}

const char *source_line(const struct source *source, long line) {
    const char *at = line > 0 ? source->text : NULL;
    for (; at && line > 1; line--)
        if ((at = strchr(at, '\n')))
            at++;
    return at && *at ? at : NULL;
}
