#include "cli/clang.h"

#include "util/child.h"
#include "util/files.h"
#include "util/memory.h"
#include "util/text.h"

enum { NEWEST_CLANG = 30 };

// Instrumented code calls the sanitizer in Jostle's driver, which serves its own version and older ones best.
#ifdef __clang__
enum { OWN_CLANG = __clang_major__ };
#else
enum { OWN_CLANG = NEWEST_CLANG };
#endif

static char *suffix_if_installed(int version) {
    char *name = text_format("clang-%d", version), *path = path_of_program(name);
    char *suffix = path ? text_format("-%d", version) : NULL;
    free(path);
    free(name);
    return suffix;
}

static bool plain_clang_is_recent(void) {
    struct error unused;
    char *path = path_of_program("clang"), *version = NULL, *argv[] = {path, "-dumpversion", NULL};
    bool is_recent = path && child_capture(&(struct child){argv}, &version, NULL, &unused) == 0 &&
                     strtol(version, NULL, 10) >= OLDEST_CLANG;
    free(version);
    free(path);
    return is_recent;
}

char *clang_find_suffix(void) {
    char *suffix = NULL;
    for (int version = OWN_CLANG; !suffix && version >= OLDEST_CLANG; version--)
        suffix = suffix_if_installed(version);
    for (int version = OWN_CLANG + 1; !suffix && version <= NEWEST_CLANG; version++)
        suffix = suffix_if_installed(version);
    return !suffix && plain_clang_is_recent() ? xstrdup("") : suffix;
}
