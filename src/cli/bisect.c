#include "cli/bisect.h"

#include "cli/options.h"
#include "util/child.h"

#include <string.h>
#include <unistd.h>

enum { EXIT_SKIP_COMMIT = 125 };

// git tells the commands that it starts where its own programs are, and keeps a file for as long as it
// bisects.
static bool is_under_bisect_run(void) {
    char *argv[] = {"git", "rev-parse", "--git-path", "BISECT_START", NULL}, *path = NULL;
    size_t size;
    struct error no_git;
    if (!getenv("GIT_EXEC_PATH"))
        return false;
    child_capture(&(struct child){argv}, &path, &size, &no_git);
    path[strcspn(path, "\n")] = '\0';
    bool is_bisecting = access(path, F_OK) == 0;
    free(path);
    return is_bisecting;
}

int bisect_status(int status, bool was_asked_for) {
    return status == EXIT_USAGE && (was_asked_for || is_under_bisect_run()) ? EXIT_SKIP_COMMIT : status;
}
