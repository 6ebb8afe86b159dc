#include "exec/interpreter.h"

#include "util/files.h"
#include "util/text.h"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Prints a mark, the executable, and libpython or nothing. It has to parse on Python 2, to be refused later.
static const char probe[] =
    "import os, sys, sysconfig\n"
    "get = sysconfig.get_config_var\n"
    "names = [get('INSTSONAME'), 'libpython%s.so.1.0' % get('LDVERSION'), 'libpython%s.so' % "
    "get('LDVERSION')]\n"
    "lib = os.path.join(getattr(sys, 'base_prefix', sys.prefix), 'lib')\n"
    "folders = [lib, lib + '64', os.path.join(lib, get('MULTIARCH') or ''), get('LIBDIR') or lib]\n"
    "paths = [os.path.join(f, n) for f in folders for n in names if n and '.so' in n]\n"
    "found = [p for p in paths if os.path.exists(p)] + ['']\n"
    "os.write(1, b'\\0'.join(getattr(os, 'fsencode', str)(x) for x in ['', 'jostle', sys.executable, "
    "found[0], '']))\n";

static bool is_elf(const char *path) {
    char magic[SELFMAG] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool matches =
        fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic && memcmp(magic, ELFMAG, SELFMAG) == 0;
    if (fd >= 0)
        close(fd);
    return matches;
}

static size_t run_probe(char *python, char *answer, size_t capacity) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t pid;
    bool started = posix_spawn(&pid, python, &actions, NULL,
                               (char *[]){python, "-I", "-c", (char *)probe, NULL}, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t used = 0;
    for (ssize_t got; used < capacity && (got = read(ends[0], answer + used, capacity - used)) > 0;)
        used += (size_t)got;
    close(ends[0]);
    if (started)
        waitpid(pid, NULL, 0);
    return used;
}

static char *default_python(void) {
    static const char *const environments[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    char *found = path_of_program("python3");
    for (size_t i = 0; !found && i < COUNT_OF(environments); i++) {
        char *candidate =
            getenv(environments[i]) ? text_format("%s/bin/python3", getenv(environments[i])) : NULL;
        found = candidate ? path_of_program(candidate) : NULL;
        free(candidate);
    }
    return found ? found : path_of_program("python");
}

bool interpreter_find(struct target *target, struct error *error) {
    char *python = target->python ? path_of_program(target->python) : default_python();
    if (!python && target->python)
        return fail(error,
                    "%s is not a program that can be run; give --python the path of a python3 executable",
                    target->python);
    if (!python)
        return fail(error, "there is no python3 on PATH; name one with --python");
    free(target->python);
    target->python = python;
    if (is_elf(python) && target->sanitizer == SANITIZER_NONE)
        return true;

    static const char mark[] = "\0jostle";
    char answer[16384] = "";
    const char *executable = memmem(answer, run_probe(python, answer, sizeof answer - 2), mark, sizeof mark);
    if (!executable || !is_elf(executable += sizeof mark))
        return fail(error, "%s does not run as Python 3; give --python the path of a python3 executable",
                    python);
    const char *library = executable + strlen(executable) + 1;
    if (target->sanitizer != SANITIZER_NONE && !*library)
        return fail(
            error,
            "--sanitizer embeds Python, and %s has no shared libpython. Install it (Debian: libpython3-dev; "
            "conda: libpython), use a build made with --enable-shared, or run without a sanitizer",
            python);
    free(target->python);
    free(target->libpython);
    target->python = xstrdup(executable);
    target->libpython = xstrdup(library);
    return true;
}
