#include "cli/commands.h"
#include "cli/harness.h"
#include "cli/reopen.h"
#include "report/terminal.h"
#include "report/tested.h"
#include "util/text.h"

static int debug(struct reopened *reopened) {
    struct error error;
    bool is_lined_up = reopened_relocate(reopened, &error);
    driver_stop(&reopened->driver);
    if (!is_lined_up ||
        !driver_debug(&reopened->driver, &reopened->saved.target, &reopened->saved.plan, &error))
        return usage_error("%s", error.text);
    // gdb stops at a fatal signal before the runtime sees it, so only a run that ended is known to have
    // passed.
    const struct result *result = &reopened->driver.channel->result;
    return !result->begun                      ? usage_error("the target did not start under gdb")
           : result->returned && !result->kind ? EXIT_CLEAN
                                               : EXIT_FINDING;
}

static void print_replays(FILE *out, const struct reopened *reopened, const struct replays *replays) {
    const struct finding *saved = reopened->saved.finding;
    const struct finding *shown = replays->finding ? replays->finding : replays->other;
    bool is_same_course = replays->finding && text_equals(replays->finding->course, saved->course);
    if (shown) {
        struct finding view = *shown;
        if (is_same_course) { // Then the saved story is true of this run too, and it has more in it.
            view.story = saved->story;
            view.memory = saved->memory;
        }
        report_finding(out, &view, REPORT_BRIEF);
        fputc('\n', out);
    }
    const struct relocation *relocation = &reopened->relocation;
    if (relocation->fails)
        fputs("note    the saved choices had moved, and were found again; `jostle shrink` saves them so\n",
              out);
    else if (replays->finding && saved->course && !is_same_course)
        fputs("note    the run took another course than the saved one\n", out);
    if (replays->other)
        fputs(replays->finding ? "note    some replays failed in another way\n"
                               : "note    this is not the failure that the case recorded\n",
              out);
    if (relocation->stale_reason)
        report_row(out, "stale", relocation->stale_reason);
    fprintf(out, "failed again in %d of %d %s\n", replays->failed, replays->tried,
            replays->tried == 1 ? "replay" : "replays");
    if (!shown && relocation->stale_reason)
        fputs("The case no longer fits the code, so this is no pass. `jostle verify` searches more widely.\n",
              out);
    else if (!shown)
        fprintf(out,
                "Every choice acted in its place, and %ld runs around them passed too. `jostle verify` "
                "searches more widely.\n",
                relocation->runs);
}

static json_t *replays_to_json(const struct reopened *reopened, const struct replays *replays) {
    const struct finding *saved = reopened->saved.finding;
    const struct relocation *relocation = &reopened->relocation;
    const char *other = replays->other                                       ? replays->other->signature
                        : text_equals(reopened->signature, saved->signature) ? NULL
                                                                             : reopened->signature;
    return json_pack("{ss so s{si si} si sb so sb sb so}", "signature", saved->signature, "identity",
                     json_text(saved->cause.identity), "replays", "failed", replays->failed, "tried",
                     replays->tried, "same_course", replays->same_course, "left_tape", replays->left_tape,
                     "other_signature", json_text(other), "relocated", relocation->fails, "stale",
                     relocation->stale_reason != NULL, "stale_reason", json_text(relocation->stale_reason));
}

static bool replay_plan(struct reopened *reopened, int times, struct replays *replays, struct error *error) {
    replays_free(replays);
    return runner_replay(&reopened->runner, &reopened->saved.plan, reopened->signature, times, false, replays,
                         error);
}

static int replay(struct reopened *reopened, int times, bool is_json) {
    struct replays replays = {0};
    struct error error;
    bool works = replay_plan(reopened, times, &replays, &error);
    if (works && !replays.failed)
        works = reopened_relocate(reopened, &error) &&
                (!reopened->relocation.fails || replay_plan(reopened, times, &replays, &error));
    // A crash that only real threads showed has no tape that could fail.
    if (works && !replays.failed && !reopened->saved.finding->replays.failed &&
        !reopened->relocation.stale_reason)
        reopened->relocation.stale_reason = xstrdup("it was seen only under stress, and never replayed");
    if (works && !replays.failed && reopened->relocation.fails)
        reopened->relocation.stale_reason =
            xstrdup("it failed once with its choices moved, but not in a new process");
    int status = replays.finding || replays.other    ? EXIT_FINDING
                 : reopened->relocation.stale_reason ? EXIT_USAGE
                                                     : EXIT_CLEAN;
    if (works) {
        json_t *result = replays_to_json(reopened, &replays);
        print_replays(is_json ? stderr : stdout, reopened, &replays);
        if (is_json)
            json_print(result);
        json_decref(result);
    }
    replays_free(&replays);
    return works ? status : usage_error("%s", error.text);
}

int command_replay(int argc, char **argv) {
    struct overrides overrides = {0};
    struct harness harness = {0};
    long times = 1;
    bool gdb = false, json = false;
    const struct option table[] = {
        {"--times", "N", "replay this often, each time in a new process (default: 1)", .count = &times},
        {"--gdb", NULL, "run under gdb, and stop at the failure", .flag = &gdb},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &json},
        OVERRIDE_OPTIONS(overrides),
        {"--harness", "NAME", "FILE is an input that libFuzzer saved from this harness",
         .text = &harness.name},
        HARNESS_OPTIONS(harness),
        {0},
    };
    const struct usage usage = {
        "replay CASE | FILE --harness NAME [OPTIONS] [-- --HARNESS_OPTION=VALUE...]",
        "Runs a saved case again, and finds its choices again if the code has moved. Exits 1 if it fails "
        "again,\n0 if every choice acted in its place and nothing failed, and 2 if the case is stale.",
        table};
    struct operands operands;
    struct reopened reopened;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (times < 1 || times > 1000000 || (gdb && (json || times > 1)))
        return usage_error(gdb ? "--gdb makes one run, and does not go with --times or --json"
                               : "--times takes a number from 1 to 1000000");
    if (harness.name && (overrides.target || overrides.folder || overrides.env.count))
        return usage_error("--target, --cwd and --env are for cases, and do not go with --harness");
    harness.python = overrides.python;
    if (harness.name)
        return replay_with_harness(&harness, &operands, (int)times, gdb, json);
    if (harness.sanitizer || harness.fixed)
        return usage_error("--sanitizer and --fixed go with --harness");
    if (!reopen(&reopened, &operands, &overrides, &error))
        status = usage_error("%s", error.text);
    else
        status = gdb ? debug(&reopened) : replay(&reopened, (int)times, json);
    reopened_free(&reopened);
    return status;
}
