#include "cli/commands.h"
#include "cli/reopen.h"
#include "finding/confirm.h"
#include "report/terminal.h"

#include <limits.h>

static int shrink_case(struct reopened *reopened, const char *path, double seconds, bool is_json) {
    struct saved_case *saved = &reopened->saved;
    struct plan plan = {0};
    struct error error;
    size_t before = plan_size(&saved->plan);
    uint64_t saved_hash = plan_hash(&saved->plan);
    if (!reopened_relocate(reopened, &error))
        return usage_error("%s", error.text);
    plan_copy(&plan, &saved->plan);
    struct finding *finding = reopened->relocation.fails
                                  ? confirm(&reopened->runner, &plan, reopened->signature,
                                            (struct shrink_budget){LONG_MAX, seconds}, CONFIRMING_REPLAYS)
                                  : NULL;
    bool works = finding ||
                 fail(&error, "%s does not fail any more, so it cannot be shrunk; see `jostle replay`", path);
    if (works && (plan_size(&plan) < before || plan_hash(&saved->plan) != saved_hash ||
                  !saved->finding->cause.identity)) {
        plan_copy(&saved->plan, &plan);
        finding_update(saved->finding, finding);
        works = case_update(saved, &error);
    }
    if (works) {
        FILE *out = is_json ? stderr : stdout;
        size_t after = plan_size(&saved->plan);
        report_finding(out, saved->finding, REPORT_BRIEF);
        fprintf(out, "\n%zu %s before, %zu after; the tape as first found is in original.tape\n", before,
                before == 1 ? "choice" : "choices", after);
        json_t *result = json_pack("{so sI sI}", "case", json_text(path), "choices_before",
                                   (json_int_t)before, "choices_after", (json_int_t)after);
        if (is_json)
            json_print(result);
        json_decref(result);
    }
    finding_free(finding);
    plan_free(&plan);
    return works ? EXIT_CLEAN : usage_error("%s", error.text);
}

int command_shrink(int argc, char **argv) {
    struct overrides overrides = {0};
    double seconds = 60;
    bool json = false;
    const struct option table[] = {
        {"--time", "SECONDS", "the longest to try (default: 60)", .seconds = &seconds},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &json},
        OVERRIDE_OPTIONS(overrides),
        {0},
    };
    const struct usage usage = {
        "shrink CASE [OPTIONS]",
        "Reduces a case to the fewest switches, faults and operations that still give its signature.", table};
    struct operands operands;
    struct reopened reopened;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    status = reopen(&reopened, &operands, &overrides, &error)
                 ? shrink_case(&reopened, operands.words[0], seconds, json)
                 : usage_error("%s", error.text);
    reopened_free(&reopened);
    return status;
}
