// From the name of a harness to the target that runs it.
#include "cli/harness.h"

#include "model/hosted.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

#define OWN_HARNESSES "lib/jostle/harnesses"
enum { RUN_TIMEOUT = 25 }; // ClusterFuzz's

bool harness_is_python(const char *name) {
    return name[0] != '-' && (text_ends_with(name, ".py") || strstr(name, ".py:"));
}

// The caller frees it.
static char *own_program(const char *name, bool fixed, const char *sanitizer) {
    char *relative = text_format(OWN_HARNESSES "/%s%s-%s", name, fixed ? "-fixed" : "", sanitizer);
    char *path = path_installed(relative);
    free(relative);
    return path;
}

static bool is_program(const char *path) {
    return access(path, X_OK) == 0 && !folder_exists(path);
}

static bool find_program(struct harness *harness, struct error *error) {
    const char *sanitizer = harness->sanitizer ? harness->sanitizer : "address";
    if (!text_equals(sanitizer, "address") && !text_equals(sanitizer, "thread"))
        return fail(error, "--sanitizer takes address or thread here, not '%s'", sanitizer);
    if (harness->python) // A harness in C may have such an option of its own.
        VEC_PUSH(&harness->target.args, text_format("--python=%s", harness->python));
    harness->target.path = own_program(harness->name, harness->fixed, sanitizer);
    if (!strchr(harness->name, '/') && is_program(harness->target.path))
        return true;
    if (!is_program(harness->name))
        return fail(
            error,
            "'%s' is no harness; give FILE.py:FUNCTION, or the path of a program that jostle_add_harness() "
            "built. If it is one of Jostle's own, it is not built: in a checkout, `scripts/jostle fuzz` "
            "builds and runs it",
            harness->name);
    if (harness->sanitizer || harness->fixed)
        return fail(error, "--sanitizer and --fixed pick among Jostle's own harnesses; %s is already built",
                    harness->name);
    free(harness->target.path);
    harness->target.path = path_absolute(harness->name);
    return true;
}

// One program runs every Python harness, and is told which.
static bool find_python(struct harness *harness, struct error *error) {
    struct target file = {.python = xstrdup(harness->python)}, *target = &harness->target;
    enum sanitizer sanitizer;
    target_set_file(&file, harness->name);
    bool found =
        sanitizer_parse(harness->sanitizer ? harness->sanitizer : "none", &sanitizer, error) &&
        (!harness->fixed || fail(error, "--fixed picks among Jostle's own harnesses")) &&
        (file.function || fail(error, "libFuzzer calls a function many times; name one: FILE.py:FUNCTION")) &&
        target_check(&file, error);
    if (found) {
        char *relative = text_format("lib/jostle/jostle-fuzzer-%s", sanitizer_name(sanitizer));
        target->path = path_installed(relative);
        target->python = xstrdup(file.python);
        // As it was typed, so that the case finds it in a copy of the folder.
        VEC_PUSH(&target->args,
                 text_format("--file=%.*s", (int)(strstr(harness->name, ".py:") + 3 - harness->name),
                             harness->name));
        VEC_PUSH(&target->args, text_format("--function=%s", file.function));
        found = is_program(target->path) ||
                fail(error,
                     "%s is missing; build Jostle with a clang that has libFuzzer (Debian: libclang-rt-dev)",
                     target->path);
        free(relative);
    }
    target_free(&file);
    return found;
}

// The last of the harness's --NAME=VALUE words, or NULL.
static const char *option_value(const struct harness *harness, const char *prefix) {
    const char *value = NULL;
    VEC_EACH (word, &harness->arguments)
        value = text_starts_with(*word, prefix) ? *word + strlen(prefix) : value;
    return value;
}

// The harness itself refuses a list that is wrong, and says what it takes.
static uint32_t levers_of(const struct harness *harness) {
    const char *list = option_value(harness, "--faults=");
    struct target parsed = {0};
    struct error ignored;
    return (list && levers_parse(list, &parsed, &ignored) ? parsed.levers : levers_by_default()) &
           hosted_levers();
}

bool harness_find(struct harness *harness, struct error *error) {
    struct target *target = &harness->target;
    bool is_python = harness_is_python(harness->name);
    const char *focus = is_python ? option_value(harness, "--focus=") : NULL;
    *target = (struct target){.form = FORM_HARNESS,
                              .label = xstrdup(harness->name),
                              .levers = levers_of(harness),
                              .named_levers = HOSTED_NAMED_LEVERS,
                              .epoch = HOSTED_EPOCH,
                              .step_limit = HOSTED_STEP_LIMIT,
                              .run_timeout = RUN_TIMEOUT,
                              .memory_limit = target_default_memory(1)};
    words_add(&target->focus, focus ? focus : HOSTED_FOCUS);
    if (!getenv("PYTHONHASHSEED"))
        words_add(&target->env, "PYTHONHASHSEED=" HOSTED_HASH_SEED);
    VEC_EACH (word, &harness->arguments)
        words_add(&target->args, *word);
    return (is_python ? find_python(harness, error) : find_program(harness, error)) &&
           target_check(target, error);
}

void harness_free(struct harness *harness) {
    target_free(&harness->target);
    words_free(&harness->arguments);
}
