#include "cli/reopen.h"

#include "cli/progress.h"
#include "report/wording.h"
#include "util/files.h"
#include "util/text.h"

#include <unistd.h>

static void override(char **member, char *with) {
    if (with) {
        free(*member);
        *member = with;
    }
}

static void say(const char *lead, const char *text, const char *rest) {
    fputs(lead, stderr);
    text_print_inert(stderr, text);
    fputs(rest, stderr);
}

static void warn_of_changes(const struct reopened *reopened) {
    const json_t *binary;
    size_t index;
    json_array_foreach (json_object_get(reopened->saved.json, "binaries"), index, binary) {
        const char *path = json_get_text(binary, "path", ""), *was = json_get_text(binary, "build_id", "");
        // One that is gone may only have moved. If it differs too, the run will leave its tape.
        if (access(path, F_OK) == 0 && !text_equals(symbols_build_id(reopened->runner.symbols, path), was))
            say("note    ", path, " is not the binary that the case was found with\n");
    }
}

bool reopen(struct reopened *reopened, const struct operands *operands, struct overrides *overrides,
            struct error *error) {
    *reopened = (struct reopened){0};
    struct target *target = &reopened->saved.target;
    bool is_loaded = (operands->count == 1 && !operands->rest_count)
                         ? case_load(&reopened->saved, operands->words[0], error)
                         : fail(error, "name one case: a folder that `jostle run` wrote");
    VEC_EACH (setting, &overrides->env)
        words_add(&target->env, *setting);
    VEC_FREE(&overrides->env);
    if (!is_loaded)
        return false;
    if (json_is_true(json_object_get(reopened->saved.json, "harness"))) {
        char *replay = replay_command_of(reopened->saved.json, reopened->saved.folder);
        fail(error, "this case holds a libFuzzer input and no tape; run: %s", replay);
        free(replay);
        return false;
    }
    override(&target->python, xstrdup(overrides->python));
    override(&target->path, overrides->target ? path_absolute(overrides->target) : NULL);
    override(&target->folder, overrides->folder ? path_absolute(overrides->folder) : NULL);
    char *command = target_describe(target);
    say("runs    ", command, "\n");
    free(command);
    if (!target_check(target, error))
        return fail(error, "%s\nIf it has moved, use --target, --python or --cwd.", error->text);
    reopened->signature = json_get_text(reopened->saved.json, "signature", "");
    bool is_leak = text_ends_with(json_get_text(reopened->saved.json, "kind", ""), "-leak");
    target->leaks &= is_leak;
    reopened->runner = (struct runner){target, &reopened->driver, symbols_create(), (size_t)default_jobs(),
                                       target->leaks ? MODE_LEAKS : MODE_PLAIN};
    warn_of_changes(reopened);
    drivers_catch_signals();
    return true;
}

void reopened_free(struct reopened *reopened) {
    driver_stop(&reopened->driver);
    symbols_free(reopened->runner.symbols);
    case_free(&reopened->saved);
}
