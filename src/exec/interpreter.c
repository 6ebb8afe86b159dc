#include "exec/interpreter.h"

#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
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

// The python3 of an environment, or NULL.
static char *python_in(const char *prefix) {
    char *candidate = prefix && *prefix ? text_format("%s/bin/python3", prefix) : NULL;
    char *found = candidate ? path_of_program(candidate) : NULL;
    free(candidate);
    return found;
}

static bool is_installed(const char *relative) {
    char *path = path_installed(relative);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

// An environment's jostle tests that environment, as its pytest does. uv and pipx make one for the tool
// alone.
static char *python_beside_jostle(void) {
    bool is_environment = is_installed("pyvenv.cfg") || is_installed("conda-meta");
    if (!is_environment || is_installed("uv-receipt.toml") || is_installed("pipx_metadata.json"))
        return NULL;
    char *prefix = path_installed("."), *found;
    *strrchr(prefix, '/') = '\0';
    found = python_in(prefix);
    free(prefix);
    return found;
}

static char *default_python(void) {
    char *found = python_in(getenv("VIRTUAL_ENV"));
    found = found ? found : python_in(getenv("CONDA_PREFIX"));
    found = found ? found : python_beside_jostle();
    found = found ? found : path_of_program("python3");
    return found ? found : path_of_program("python");
}

static bool embeds_python(const struct target *target) {
    return target->sanitizer != SANITIZER_NONE || target->form == FORM_HARNESS;
}

// Asks a launcher, such as pyenv's shim, which executable and library it stands for.
static bool ask_interpreter(struct target *target, struct error *error) {
    static const char mark[] = "\0jostle";
    char *answer, *argv[] = {target->python, "-I", "-c", (char *)probe, NULL};
    size_t size;
    child_capture(&(struct child){argv}, &answer, &size, error);
    const char *marked = memmem(answer, size, mark, sizeof mark);
    const char *executable = marked ? marked + sizeof mark : "";
    const char *path_end = marked ? memchr(executable, 0, (size_t)(answer + size - executable)) : NULL;
    bool usable = false;
    if (!path_end || !file_is_binary(executable))
        fail(error, "%s does not run as Python 3; give --python the path of a python3 executable",
             target->python);
    else if (embeds_python(target) && !path_end[1])
        fail(error,
             "--sanitizer embeds Python, as libFuzzer does, and %s has no shared libpython. Install it "
             "(Debian: libpython3-dev; "
             "conda: libpython), use a build made with --enable-shared, or run without a sanitizer",
             target->python);
    else
        usable = true;
    if (usable) {
        free(target->python);
        free(target->libpython);
        target->python = xstrdup(executable);
        target->libpython = xstrdup(path_end + 1);
    }
    free(answer);
    return usable;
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
    return (file_is_binary(python) && !embeds_python(target)) || ask_interpreter(target, error);
}
