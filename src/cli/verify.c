#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/reopen.h"
#include "triage/stack_json.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

static bool is_interpreter(const struct frame *frame) {
    const char *name = frame->module ? path_name(frame->module) : NULL;
    return text_starts_with(name, "python") || text_starts_with(name, "libpython");
}

// The innermost run of frames that belong to one library other than the interpreter, whose own functions run
// everywhere and so mark no window. It borrows from `stack`.
static struct stack extension_frames(const struct stack *stack) {
    struct stack found = {0};
    for (size_t i = 0; i < stack->count && !frame_runs_python(&stack->items[i]); i++) {
        struct frame *frame = &stack->items[i];
        if (found.count && !text_equals(frame->module, found.items->module))
            break;
        if (!found.count && frame->function && frame_matters(frame) && !is_interpreter(frame))
            found.items = frame;
        found.count += found.items != NULL;
    }
    return found;
}

// The window is the code where the case's choices acted. One with no such place has only the code that
// failed.
static bool aim_at_window(const json_t *saved, const struct crash_report *failure, struct aim_list *aims) {
    const json_t *choice;
    size_t index;
    json_array_foreach (json_object_get(saved, "choices"), index, choice) {
        struct stack native, python;
        stack_from_json(json_object_get(choice, "native"), &native);
        stack_from_json(json_object_get(choice, "python"), &python);
        struct stack own = extension_frames(&native);
        aim_add_stacks(aims, &own, own.count ? &(struct stack){0} : &python);
        stack_free(&native);
        stack_free(&python);
    }
    bool has_place = aims->native.count || aims->python.count;
    if (!has_place)
        aim_add_report(aims, failure);
    return has_place;
}

static bool window_was_reached(const struct campaign_summary *summary, uint32_t needed, bool has_place) {
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if ((needed & LEVER_BIT(lever)) && !summary->progress.fired[lever])
            return false;
    return has_place ? summary->progress.aimed_runs > 0 : summary->runs > 0;
}

static int conclude(FILE *out, const char *verdict, const struct campaign_summary *summary, bool is_json) {
    static const char *const sentences[][2] = {
        {"still-fails", "still fails"},
        {"safe", "safe: the window was reached, and nothing failed"},
        {"not-reached", "not reached: no run acted in the code where the case did, so this proves nothing"},
    };
    for (size_t i = 0; i < COUNT_OF(sentences); i++)
        if (text_equals(verdict, sentences[i][0]))
            fprintf(out, "%s\n", sentences[i][1]);
    json_t *result = json_pack("{ss sI sI so}", "verdict", verdict, "runs", (json_int_t)summary->runs,
                               "runs_in_window", (json_int_t)summary->progress.aimed_runs, "findings",
                               summary->findings ? json_incref(summary->findings) : json_array());
    if (is_json)
        json_print(result);
    json_decref(result);
    return text_equals(verdict, "safe")          ? EXIT_CLEAN
           : text_equals(verdict, "still-fails") ? EXIT_FINDING
                                                 : EXIT_USAGE;
}

static int search_around(struct reopened *reopened, struct campaign_options *options, bool is_json) {
    struct saved_case *saved = &reopened->saved;
    struct crash_report failure;
    struct aim_list aims = {0};
    struct progress progress;
    struct error error;
    uint32_t needed = levers_from_json(json_object_get(saved->json, "faults"));
    case_to_report(saved->json, &failure);
    bool has_place = aim_at_window(saved->json, &failure, &aims);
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
        if (has_place)
            fprintf(progress.out, "  window     %zu runs acted in the code where the case did\n",
                    summary->progress.aimed_runs);
        status = conclude(progress.out,
                          json_array_size(summary->findings)               ? "still-fails"
                          : window_was_reached(summary, needed, has_place) ? "safe"
                                                                           : "not-reached",
                          summary, is_json);
    } else {
        progress_clear(&progress);
        status = usage_error("%s", error.text);
    }
    campaign_free(campaign);
    crash_report_free(&failure);
    aim_list_free(&aims);
    return status;
}

static int verify(struct reopened *reopened, struct campaign_options *options, bool is_json) {
    struct replays replays;
    struct error error;
    FILE *out = is_json ? stderr : stdout;
    bool works =
        lab_replay(&reopened->lab, &reopened->saved.plan, reopened->signature, 1, false, &replays, &error);
    bool fails = replays.failed;
    replays_free(&replays);
    if (!works)
        return usage_error("%s", error.text);
    fputs(fails ? "The saved tape fails as it did.\n"
                : "The saved tape no longer fails that way. Searching around it.\n",
          out);
    fflush(out);
    return fails ? conclude(out, "still-fails", &(struct campaign_summary){.runs = 1}, is_json)
                 : search_around(reopened, options, is_json);
}

int command_verify(int argc, char **argv) {
    struct overrides overrides = {0};
    struct campaign_options options = {.began = clock_seconds(),
                                       .seconds = 20,
                                       .jobs = default_jobs(),
                                       .out = "jostle-out/verify",
                                       .stop_when_idle = true};
    bool json = false;
    const struct option table[] = {
        {"--time", "SECONDS", "how long to search around the case (default: 20)",
         .seconds = &options.seconds},
        {"--runs", "N", "stop after this many runs", .count = &options.runs},
        {"--out", "DIR", "where a new case goes (default: jostle-out/verify)", .text = &options.out},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &json},
        OVERRIDE_OPTIONS(overrides),
        {0},
    };
    const struct usage usage = {
        "verify CASE [OPTIONS]",
        "Checks a fix: replays the case, then searches around it. Exits 1 if it still fails, 0 if the "
        "window\nwas reached and is now safe, and 2 if the window was not reached.",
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
    return status;
}
