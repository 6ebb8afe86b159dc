#include "campaign/window.h"
#include "cli/bisect.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/reopen.h"
#include "report/wording.h"
#include "util/clock.h"

static void say_why_not_safe(FILE *out, const struct campaign_summary *summary) {
    fprintf(out, "not seen in %s, but not shown to be safe: %s\n",
            count_text(summary->record.runs, "run").text,
            summary->unlocked_in_window ? "no lock covers some conflicts in the window"
            : summary->progress.aimed_leads_left || !tested_has_losses(&summary->record.tested)
                ? "leads are left, which a longer --time would try"
                : "a limit dropped something");
}

static int conclude(FILE *out, enum window_verdict verdict, const struct campaign_summary *summary,
                    bool is_json) {
    static const struct {
        const char *name;
        int status;
        const char *sentence;
    } verdicts[] = {
        [WINDOW_STILL_FAILS] = {"still-fails", EXIT_FINDING, "still fails"},
        [WINDOW_SAFE] = {"safe", EXIT_CLEAN, "safe: every lead in the window was tried, and nothing failed"},
        [WINDOW_NOT_SEEN] = {"not-seen", EXIT_CLEAN},
        [WINDOW_NOT_REACHED] =
            {"not-reached", EXIT_USAGE,
             "not reached: no run acted in the code where the case did, so this proves nothing"},
    };
    if (verdict == WINDOW_NOT_SEEN)
        say_why_not_safe(out, summary);
    else
        fprintf(out, "%s\n", verdicts[verdict].sentence);
    json_t *result = json_pack(
        "{ss sI sI sI so so}", "verdict", verdicts[verdict].name, "runs", (json_int_t)summary->record.runs,
        "runs_in_window", (json_int_t)summary->progress.aimed_runs, "leads_left_in_window",
        (json_int_t)summary->progress.aimed_leads_left, "findings", findings_to_json(&summary->findings),
        "tested", schema_write(&tested_schema, &summary->record.tested));
    if (is_json)
        json_print(result);
    json_decref(result);
    return verdicts[verdict].status;
}

static int search_around(struct reopened *reopened, struct campaign_options *options, bool is_json) {
    struct saved_case *saved = &reopened->saved;
    struct aim_list aims = {0};
    struct progress progress;
    struct error error;
    uint32_t needed = saved->finding->faults.levers;
    bool has_window = window_aim(saved->finding, &aims);
    saved->target.levers = needed | LEVER_BIT(LEVER_SCHEDULE);
    saved->target.run_timeout = 0;
    saved->target.step_limit = 0;
    options->aims = &aims;
    options->seed_tape = &saved->plan;
    progress_attach(&progress, options, is_json);

    struct campaign *campaign = campaign_create(&saved->target, options);
    const struct campaign_summary *summary = campaign_summary(campaign);
    int status;
    if (campaign_run(campaign, &error)) {
        // A race shows under many signatures, so any failure that the same levers give counts.
        progress_summarize(&progress, summary);
        if (has_window)
            fprintf(
                progress.out,
                "  window     %zu runs acted in the code where the case did, and %zu leads are left there\n",
                summary->progress.aimed_runs, summary->progress.aimed_leads_left);
        status = conclude(progress.out, window_verdict(summary, needed, has_window), summary, is_json);
    } else {
        progress_clear(&progress);
        status = usage_error("%s", error.text);
    }
    campaign_free(campaign);
    aim_list_free(&aims);
    return status;
}

static int verify(struct reopened *reopened, struct campaign_options *options, bool is_json) {
    struct replays replays;
    struct error error;
    FILE *out = is_json ? stderr : stdout;
    bool works = runner_replay(&reopened->runner, &reopened->saved.plan, reopened->signature, 1, false,
                               &replays, &error);
    bool fails = replays.failed;
    replays_free(&replays);
    if (works && !fails && (works = reopened_relocate(reopened, &error)) && reopened->relocation.fails) {
        works = runner_replay(&reopened->runner, &reopened->saved.plan, reopened->signature, 1, false,
                              &replays, &error);
        fails = replays.failed;
        replays_free(&replays);
    }
    driver_stop(&reopened->driver);
    if (!works)
        return usage_error("%s", error.text);
    fputs(fails ? "The saved tape fails as it did.\n"
                : "The saved tape no longer fails that way. Searching around it.\n",
          out);
    fflush(out);
    return fails ? conclude(out, WINDOW_STILL_FAILS, &(struct campaign_summary){.record.runs = 1}, is_json)
                 : search_around(reopened, options, is_json);
}

int command_verify(int argc, char **argv) {
    struct overrides overrides = {0};
    struct campaign_options options = {.began = clock_seconds(),
                                       .seconds = 20,
                                       .jobs = default_jobs(),
                                       .out = "jostle-out/verify",
                                       .stop_when_idle = true};
    bool json = false, bisect = false;
    const struct option table[] = {
        {"--time", "SECONDS", "how long to search around the case (default: 20)",
         .seconds = &options.seconds},
        {"--runs", "N", "stop after this many runs", .count = &options.runs},
        {"--out", "DIR", "where a new case goes (default: jostle-out/verify)", .text = &options.out},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &json},
        {"--bisect", NULL, "exit 125 in place of 2, as it does by itself under `git bisect run`",
         .flag = &bisect},
        OVERRIDE_OPTIONS(overrides),
        {0},
    };
    const struct usage usage = {
        "verify CASE [OPTIONS]",
        "Checks a fix: replays the case, then searches around it. Exits 1 if it still fails, 0 if it is "
        "safe\n"
        "or was not seen again, and 2 if the search did not reach the code where the case acted.",
        table};
    struct operands operands;
    struct reopened reopened;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    status = reopen(&reopened, &operands, &overrides, &error) ? verify(&reopened, &options, json)
                                                              : usage_error("%s", error.text);
    reopened_free(&reopened);
    return bisect_status(status, bisect);
}
