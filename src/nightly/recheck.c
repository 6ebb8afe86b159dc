// Known cases, against tonight's build. One that still fails is saved again, as any other finding is.
#include "nightly/audit.h"
#include "nightly/libfuzzer.h"

#include "campaign/window.h"
#include "finding/confirm.h"
#include "finding/relocate.h"
#include "util/files.h"
#include "util/text.h"

#include <math.h>
#include <unistd.h>

enum { REPLAYS = 3, MOST_SECONDS_AROUND = 60 };
#define PART_OF_BUDGET 0.4

// An audit's case holds the calls that it makes, and whether the GIL is kept off.
static void take_program(struct target *target, const struct target *saved) {
    free(target->path);
    free(target->function);
    target->path = xstrdup(saved->path);
    target->function = xstrdup(saved->function);
    words_free(&target->args);
    words_free(&target->focus);
    words_extend(&target->args, &saved->args);
    words_extend(&target->focus, &saved->focus);
    if (words_hold(&saved->env, "PYTHON_GIL=0"))
        words_add(&target->env, "PYTHON_GIL=0");
}

// Tonight's paths and settings, with what the case pinned. The caller frees it.
static void target_for(const struct task *task, const struct saved_case *saved, struct target *target) {
    target_copy(target, &task->target);
    if (job_is_audit(task->job))
        take_program(target, &saved->target);
    target->seed = saved->target.seed;
    target->epoch = saved->target.epoch;
    target->is_first_world = saved->target.is_first_world;
    target->levers = saved->target.levers;
    target->named_levers = saved->target.named_levers;
    target->usual = saved->target.usual;
    target->fork_point = saved->target.fork_point;
    target->step_limit = saved->target.step_limit;
    target->run_timeout = fmax(target->run_timeout, saved->target.run_timeout);
    target->leaks = saved->target.leaks &&
                    (!saved->target.is_first_world || kind_has(saved->finding->kind.id, KIND_IS_LEAK));
}

static bool replay(struct task *task, struct saved_case *saved, struct target *target, const char *out,
                   bool *fails, struct error *error) {
    struct driver driver = {0};
    struct runner runner = {.target = target,
                            .driver = &driver,
                            .symbols = symbols_create(),
                            .jobs = (size_t)task->options->processes,
                            .mode = target->leaks ? MODE_LEAKS : MODE_PLAIN};
    struct relocation moved;
    struct error ignored; // The search that follows says why the target cannot run.
    bool has_tape =
        relocate(&runner, saved->finding, &saved->plan, BRIEF_RELOCATION, &moved, &ignored) && moved.fails;
    struct finding *finding =
        has_tape ? confirm(&runner, &moved.plan, moved.signature, (struct shrink_budget){0}, REPLAYS) : NULL;
    if (finding &&
        saved->finding->cause.identity) { // It is the known bug, however an edit has changed its looks.
        free(finding->cause.identity);
        finding->cause.identity = xstrdup(saved->finding->cause.identity);
    }
    driver_stop(&driver);
    symbols_free(runner.symbols);
    bool works = !finding || case_save(out, finding, target, &moved.plan, &moved.plan, error);
    relocation_free(&moved);
    *fails = finding;
    finding_free(finding);
    return works && (!drivers_interrupted || fail(error, "interrupted"));
}

// A rebuild moves the tape's steps and addresses, so a pass proves nothing until the same code has been
// searched again.
static bool search_around(struct task *task, const struct saved_case *saved, struct target *target,
                          const char *out, double seconds, enum recheck *verdict, struct error *error) {
    struct aim_list aims = {0};
    uint32_t needed = saved->finding->faults.levers;
    bool has_window = window_aim(saved->finding, &aims);
    struct campaign_options options = {.seconds = seconds,
                                       .runs = task->runs,
                                       .stop_when_idle = true,
                                       .out = out,
                                       .until = saved->finding->signature,
                                       .aims = &aims,
                                       .seed_tape = &saved->plan};
    struct campaign *campaign;
    target->levers = needed | LEVER_BIT(LEVER_SCHEDULE);
    target->run_timeout = task->target.run_timeout;
    target->step_limit = 0;
    bool works = task_campaign(task, target, &options, &campaign, error);
    const struct campaign_summary *summary = campaign_summary(campaign);
    bool replayed_once = saved->finding->replays.failed != 0;
    // A failure that was searched for, and not seen, is new when it returns.
    enum window_verdict seen = window_verdict(summary, needed, has_window);
    *verdict =
        replayed_once && (seen == WINDOW_SAFE || seen == WINDOW_NOT_SEEN) ? RECHECK_SAFE : RECHECK_UNPROVEN;
    campaign_free(campaign);
    aim_list_free(&aims);
    return works;
}

static bool recheck(struct task *task, struct saved_case *saved, double seconds, struct error *error) {
    char *out = text_format("%s/recheck/%s", task->folder, path_name(saved->finding->folder));
    bool is_harness = job_is_harness(task->job);
    enum recheck verdict = is_harness && saved->finding->replays.failed > 0 ? RECHECK_SAFE : RECHECK_UNPROVEN;
    struct target target;
    target_for(task, saved, &target);
    bool fails = false;
    bool works = is_harness ? harness_recheck(task, saved, out, &fails, error)
                            : replay(task, saved, &target, out, &fails, error);
    if (works && !fails && !is_harness && !saved->finding->history.cleared_by)
        works = search_around(task, saved, &target, out, seconds, &verdict, error);
    if (works) {
        VEC_PUSH(&task->record->rechecked,
                 (struct rechecked_case){case_key(saved->finding), fails ? RECHECK_FAILS : verdict});
        task_say(task, fails ? "replays" : "passes", saved->finding->signature);
    }
    target_free(&target);
    free(out);
    return works && task_save(task, error);
}

static bool is_due(const struct task *task, const struct saved_case *saved) {
    return task_owns(task, saved->finding->signature) && !job_rechecked(task->record, saved->finding);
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
        open += is_due(task, saved) && !saved->finding->history.cleared_by;
    double seconds = task->budget * PART_OF_BUDGET / (double)(open > 1 ? open - 1 : 1);
    bool works = true;
    VEC_EACH (saved, &known)
        if (works && is_due(task, saved))
            works = recheck(task, saved, task->runs ? seconds : fmin(seconds, MOST_SECONDS_AROUND), error);
    cases_free(&known);
    free(folder);
    return works;
}
