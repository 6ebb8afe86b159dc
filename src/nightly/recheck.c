// Known cases, against tonight's build. One that still fails is saved again, as any other finding is.
#include "nightly/libfuzzer.h"

#include "campaign/window.h"
#include "finding/confirm.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <unistd.h>

enum { REPLAYS = 3, MOST_SECONDS_AROUND = 60 };
#define PART_OF_BUDGET 0.4

// Tonight's paths and settings, with what the case pinned. The caller frees it whatever the result.
static bool target_for(const struct task *task, const struct saved_case *saved, struct target *target,
                       struct error *error) {
    json_t *tonight = target_to_json(&task->target);
    bool is_copied = target_from_json(target, tonight, error);
    json_decref(tonight);
    target->libpython = xstrdup(task->target.libpython);
    target->seed = saved->target.seed;
    target->epoch = saved->target.epoch;
    target->levers = saved->target.levers;
    target->fork_point = saved->target.fork_point;
    target->step_limit = saved->target.step_limit;
    target->run_timeout = fmax(target->run_timeout, saved->target.run_timeout);
    target->leaks = saved->target.leaks && text_ends_with(json_get_text(saved->json, "kind", ""), "-leak");
    return is_copied;
}

static bool replay(struct task *task, struct saved_case *saved, struct target *target, const char *out,
                   bool *fails, struct error *error) {
    struct driver driver = {0};
    struct runner runner = {.target = target,
                            .driver = &driver,
                            .symbols = symbols_create(),
                            .jobs = (size_t)task->options->processes,
                            .mode = target->leaks ? MODE_LEAKS : MODE_PLAIN};
    json_t *finding =
        confirm(&runner, &saved->plan, case_signature(saved), (struct shrink_budget){0}, REPLAYS);
    driver_stop(&driver);
    symbols_free(runner.symbols);
    char *path = finding ? case_save(out, finding, target, &saved->plan, &saved->plan, error) : NULL;
    bool works = !finding || path;
    *fails = finding;
    json_decref(finding);
    free(path);
    return works && (!drivers_interrupted || fail(error, "interrupted"));
}

// A rebuild moves the tape's places, so a pass proves nothing until the same code has been searched again.
static bool search_around(struct task *task, const struct saved_case *saved, struct target *target,
                          const char *out, double seconds, const char **verdict, struct error *error) {
    struct aim_list aims = {0};
    uint32_t needed = levers_from_json(json_object_get(saved->json, "faults"));
    bool has_place = window_aim(saved->json, &aims);
    struct campaign_options options = {.seconds = seconds,
                                       .runs = task->runs,
                                       .stop_when_idle = true,
                                       .out = out,
                                       .until = case_signature(saved),
                                       .aims = &aims,
                                       .seed_tape = &saved->plan};
    struct campaign *campaign;
    target->levers = needed | LEVER_BIT(LEVER_SCHEDULE);
    target->run_timeout = task->target.run_timeout;
    target->step_limit = 0;
    bool works = task_campaign(task, target, &options, &campaign, error);
    const struct campaign_summary *summary = campaign_summary(campaign);
    bool replayed_once = json_get_integer(json_object_get(saved->json, "replays"), "failed", 1) > 0;
    *verdict =
        replayed_once && !json_array_size(summary->findings) && window_was_reached(summary, needed, has_place)
            ? RECHECK_SAFE
            : RECHECK_UNPROVEN;
    campaign_free(campaign);
    aim_list_free(&aims);
    return works;
}

static bool recheck(struct task *task, struct saved_case *saved, double seconds, struct error *error) {
    char *out = text_format("%s/recheck/%s", task->folder, path_name(saved->folder));
    bool is_harness = job_is_harness(task->job);
    const char *verdict = is_harness && json_get_integer(json_object_get(saved->json, "replays"), "failed", 0)
                              ? RECHECK_SAFE
                              : RECHECK_UNPROVEN;
    struct target target = {0};
    bool fails = false;
    bool works = is_harness ? harness_recheck(task, saved, out, &fails, error)
                            : target_for(task, saved, &target, error) &&
                                  replay(task, saved, &target, out, &fails, error);
    if (works && !fails && !is_harness && !case_history(saved, "cleared_by"))
        works = search_around(task, saved, &target, out, seconds, &verdict, error);
    if (works) {
        json_object_set_new(json_object_get(task->record, "rechecked"), case_signature(saved),
                            json_string(fails ? "fails" : verdict));
        task_say(task, fails ? "replays" : "passes", case_signature(saved));
    }
    target_free(&target);
    free(out);
    return works && task_save(task, error);
}

static bool is_due(const struct task *task, const struct saved_case *saved) {
    return task_owns(task, case_signature(saved)) &&
           !json_object_get(json_object_get(task->record, "rechecked"), case_signature(saved));
}

bool task_recheck(struct task *task, struct error *error) {
    int lock = store_lock(task->night, KEPT_LOCK, error);
    if (lock < 0)
        return false;
    struct saved_cases known = {0};
    char *folder = store_cases(task->night, task->job);
    cases_read(task->night, folder, &known);
    close(lock);
    size_t open = 1;
    VEC_EACH (saved, &known)
        open += is_due(task, saved) && !case_history(saved, "cleared_by");
    double seconds = task->budget * PART_OF_BUDGET / (double)(open > 1 ? open - 1 : 1);
    bool works = true;
    VEC_EACH (saved, &known)
        if (works && is_due(task, saved))
            works = recheck(task, saved, task->runs ? seconds : fmin(seconds, MOST_SECONDS_AROUND), error);
    cases_free(&known);
    free(folder);
    return works;
}
