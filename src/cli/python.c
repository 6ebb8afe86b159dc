#include "cli/commands.h"
#include "cli/options.h"
#include "exec/interpreter.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// Returns only if it fails.
static void become_python(const struct target *target, const struct operands *operands, struct error *error) {
    char *name = text_format("lib/jostle/jostle-driver-%s", sanitizer_name(target->sanitizer));
    char *driver = path_installed(name);
    struct words command = {0};
    if (target->sanitizer != SANITIZER_NONE) {
        words_add(&command, driver);
        words_add(&command, target->libpython);
    }
    words_add(&command, target->python);
    for (int i = 0; i < operands->rest_count; i++)
        words_add(&command, operands->rest[i]);
    VEC_PUSH(&command, NULL);
    execv(command.items[0], command.items);
    fail(error, "cannot run %s: %s; see `jostle doctor`", command.items[0], strerror(errno));
    words_free(&command);
    free(driver);
    free(name);
}

int command_python(int argc, char **argv) {
    const char *python = NULL, *sanitizer = "none";
    const struct option table[] = {
        {"--sanitizer", "NAME", "address or thread", .text = &sanitizer},
        {"--python", "PATH", "the interpreter (default: as for jostle run)", .text = &python},
        {0},
    };
    const struct usage usage = {
        "python --sanitizer NAME [OPTIONS] -- [ARG...]",
        "Runs Python with a sanitizer loaded, so that it can import an extension that was built with one.\n"
        "Nothing is injected, and races and leaks are not reported.",
        table};
    struct operands operands;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (operands.count)
        return usage_error(
            "Python's own arguments go after --, as in: jostle python --sanitizer thread -- %s",
            operands.words[0]);
    struct target target = {.python = xstrdup(python)};
    if (sanitizer_parse(sanitizer, &target.sanitizer, &error) && interpreter_find(&target, &error))
        become_python(&target, &operands, &error);
    target_free(&target);
    return usage_error("%s", error.text);
}
