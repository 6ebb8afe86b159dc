#include "cli/reopen.h"

#include "cli/progress.h"
#include "finding/checkout.h"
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
    // One that is gone may only have moved. If it differs too, the run will leave its tape.
    VEC_EACH (binary, &reopened->saved.finding->binaries)
        if (binary->path && access(binary->path, F_OK) == 0 &&
            !text_equals(binary->build_id, symbols_build_id(reopened->runner.symbols, binary->path)))
            say("note    ", binary->path, " is not the binary that the case was found with\n");
}

bool reopen(struct reopened *reopened, const struct operands *operands, struct overrides *overrides,
            struct error *error) {
    *reopened = (struct reopened){0};
    struct target *target = &reopened->saved.target;
    if (operands->count != 1 || operands->rest_count) {
        VEC_FREE(&overrides->env);
        return fail(error, "name one case: a folder that `jostle run` wrote");
    }
    bool is_loaded = case_load(&reopened->saved, operands->words[0], error);
    VEC_EACH (setting, &overrides->env)
        words_add(&target->env, *setting);
    VEC_FREE(&overrides->env);
    if (!is_loaded)
        return false;
    if (reopened->saved.finding->is_harness && target->form != FORM_HARNESS) {
        char *replay = replay_command_of(reopened->saved.finding);
        fail(error,
             "this case holds a libFuzzer input and no tape. `jostle fuzz HARNESS INPUT` makes an ordinary "
             "case of it, and this replays it: %s",
             replay);
        free(replay);
        return false;
    }
    if (overrides->folder)
        checkout_move_to(target, overrides->folder);
    else if (reopened->saved.checkout)
        say("note    the case lies in another checkout than it was found in, and runs this one: ",
            reopened->saved.checkout, "\n");
    override(&target->python, xstrdup(overrides->python));
    override(&target->path, overrides->target ? path_absolute(overrides->target) : NULL);
    char *command = target_describe(target);
    say("runs    ", command, "\n");
    free(command);
    if (!target_check(target, error))
        return fail(error, "%s\nIf it has moved, use --target, --python or --cwd.", error->text);
    reopened->signature = reopened->saved.finding->signature;
    // Release 0.1.0 set `leaks` for every finding of such a campaign.
    target->leaks &= !target->is_first_world || kind_has(reopened->saved.finding->kind.id, KIND_IS_LEAK);
    reopened->runner = (struct runner){target, &reopened->driver, symbols_create(), (size_t)default_jobs(),
                                       target->leaks ? MODE_LEAKS : MODE_PLAIN};
    reopened->runner.replays_notes = reopened->saved.finding->rule;
    reopened->runner.statement = statement_hash(reopened->saved.finding->statement);
    if (!reopened->saved.checkout)
        warn_of_changes(reopened);
    drivers_catch_signals();
    return true;
}

bool reopened_relocate(struct reopened *reopened, struct error *error) {
    struct relocation *relocation = &reopened->relocation;
    bool works = relocate(&reopened->runner, reopened->saved.finding, &reopened->saved.plan, BRIEF_RELOCATION,
                          relocation, error);
    if (works && relocation->fails) {
        plan_copy(&reopened->saved.plan, &relocation->plan);
        reopened->signature = relocation->signature;
    }
    return works;
}

void reopened_free(struct reopened *reopened) {
    relocation_free(&reopened->relocation);
    driver_stop(&reopened->driver);
    symbols_free(reopened->runner.symbols);
    case_free(&reopened->saved);
}
