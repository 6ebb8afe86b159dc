// An audit from start to end. Its activities share the time by fair queueing.
#include "audit/audit_state.h"

#include "audit/report.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <glib.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_PERIOD 0.2
#define TSAN_SHARE 60     // for data races, which are what a user of TSan has come for
#define CLOSING_SHARE 0.1 // of the time, at its end, in which only failures are confirmed if any wait
enum { RUNS_FOR_LEARNING = 40, RUNS_FOR_A_FINDING = 150 }; // what they count as, where time must not matter

static const struct activity {
    bool (*work)(struct audit *audit);
    double share;
} activities[] = {
    {suspects_work_on_news, 50},
    {suspects_work, 12},
    {learning_work, 30},
    {footprints_work, 30},
    {shots_work, 40},
    {races_work, 5},
    {searches_work_on_pairs, 5},
    {searches_work_on_faults, 6},
};

bool audit_check_name(const char *module, struct error *error) {
    bool is_file = text_ends_with(module, ".so") || text_ends_with(module, ".py");
    return (!is_file && module && strlen(module) < sizeof((struct settings){0}).focus[0] &&
            g_regex_match_simple("^[^\\W\\d]\\w*(\\.\\w+)*\\z", module, 0, 0)) ||
           fail(error,
                "'%s' is not a module's name. Give the name that you import, and if need be its folder in "
                "PYTHONPATH",
                module ? module : "");
}

struct audit *audit_create(const struct audit_options *options) {
    struct audit *audit = xalloc(sizeof *audit);
    *audit = (struct audit){.options = *options,
                            .summary.module = options->module,
                            .summary.folder = text_format("%s/audit-%s", options->out, options->module),
                            .symbols = symbols_create(),
                            .learning.journal = g_string_new(""),
                            .drivers = xalloc((size_t)options->jobs * sizeof *audit->drivers),
                            .subjects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, subject_free),
                            .uses_by_hash = g_hash_table_new(NULL, NULL),
                            .serial_records = g_hash_table_new_full(NULL, NULL, NULL, serial_record_free),
                            .coverage = xalloc(COVERAGE_WORDS * sizeof *audit->coverage),
                            .kept_coverage = xalloc(COVERAGE_WORDS * sizeof *audit->coverage)};
    if (options->shards > 1)
        text_append(&audit->summary.folder, "-%ld", options->shard + 1);
    audit->conflicts = conflicts_create(&(struct conflict_options){&audit->summary.table, audit_losses(audit),
                                                                   options->leaves_out_changed,
                                                                   options->shard, options->shards});
    return audit;
}

void audit_free(struct audit *audit) {
    VEC_EACH (use, &audit->uses)
        use_free(*use);
    VEC_EACH (use, &audit->crashing_calls)
        use_free(*use);
    VEC_EACH (prospect, &audit->to_collide)
        plan_free(&prospect->plan);
    VEC_FREE(&audit->uses);
    VEC_FREE(&audit->crashing_calls);
    VEC_FREE(&audit->to_collide);
    VEC_FREE(&audit->to_search);
    struct counter *counters[] = {&audit->suspected, &audit->confirmed,    &audit->done,
                                  &audit->searched,  &audit->places.tried, &audit->places.failing};
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        counter_free(counters[i]);
    for (size_t i = 0; i < SHARING_KIND_COUNT; i++)
        findings_free(&audit->causes[i]);
    g_clear_pointer(&audit->journal_file, fclose);
    g_clear_pointer(&audit->log_file, fclose);
    g_hash_table_destroy(audit->subjects);
    g_hash_table_destroy(audit->uses_by_hash);
    g_hash_table_destroy(audit->serial_records);
    g_string_free(audit->learning.journal, true);
    conflicts_free(audit->conflicts);
    target_free(&audit->learning.target);
    target_free(&audit->target);
    json_decref(audit->survey);
    symbols_free(audit->symbols);
    table_free(&audit->summary.table);
    campaign_record_free(&audit->summary.record);
    free(audit->summary.folder);
    free(audit->summary.gil_wanted_by);
    free(audit->coverage);
    free(audit->kept_coverage);
    free(audit->drivers);
    free(audit);
}

const struct audit_summary *audit_summary(const struct audit *audit) {
    return &audit->summary;
}

double audit_seconds_left(const struct audit *audit) {
    return audit->options.began + audit->options.seconds - clock_seconds();
}

bool audit_is_over(const struct audit *audit) {
    return drivers_interrupted || audit->is_broken || audit_seconds_left(audit) <= 0;
}

static bool is_closing(const struct audit *audit) {
    return audit->options.runs ? audit->summary.record.runs >= audit->options.runs
                               : audit_seconds_left(audit) < CLOSING_SHARE * audit->options.seconds;
}

bool audit_owns(const struct audit *audit, uint64_t hash) {
    return audit->options.shards < 2 ||
           (long)(hash_word(hash) % (uint64_t)audit->options.shards) == audit->options.shard;
}

struct losses *audit_losses(struct audit *audit) {
    return &audit->summary.record.tested.losses;
}

void audit_note(struct audit *audit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    campaign_record_note(&audit->summary.record, format, arguments);
    va_end(arguments);
}

void audit_attend(struct audit *audit) {
    double now = clock_seconds();
    learning_attend(audit);
    audit->summary.record.seconds = now - audit->options.began;
    if (now >= audit->next_progress && audit->options.on_progress) {
        audit->next_progress = now + PROGRESS_PERIOD;
        audit->options.on_progress(audit, audit->options.context);
    }
}

// Returns false if the activity had nothing to do.
static bool give_turn(struct audit *audit, const struct activity *activity, double *clock) {
    double began = clock_seconds();
    long runs = audit->summary.record.runs;
    size_t findings = audit->summary.table.findings.count;
    bool has_worked = activity->work(audit);
    double counted = (double)(audit->summary.record.runs - runs) *
                         (activity->work == learning_work ? RUNS_FOR_LEARNING : 1) +
                     RUNS_FOR_A_FINDING * (double)(audit->summary.table.findings.count - findings);
    bool asks_tsan = activity->work == races_work && audit->target.sanitizer == SANITIZER_THREAD;
    *clock += (audit->options.runs ? counted : clock_seconds() - began) /
              (asks_tsan ? TSAN_SHARE : activity->share);
    return has_worked;
}

// False if none had anything to do. One that has nothing saves up no time.
static bool work_once(struct audit *audit, double *clocks) {
    bool is_idle[COUNT_OF(activities)] = {false};
    for (size_t turn = 0; turn < COUNT_OF(activities); turn++) {
        size_t next = SIZE_MAX;
        for (size_t i = 0; i < COUNT_OF(activities); i++)
            next = !is_idle[i] && (next == SIZE_MAX || clocks[i] < clocks[next]) ? i : next;
        double before = clocks[next];
        if ((is_idle[next] = !give_turn(audit, &activities[next], &clocks[next])))
            continue;
        for (size_t i = 0; i < COUNT_OF(activities); i++)
            clocks[i] = fmax(clocks[i], before);
        return true;
    }
    return false;
}

static void work(struct audit *audit) {
    double clocks[COUNT_OF(activities)] = {0};
    while (!audit_is_over(audit) && !audit->summary.is_exhausted) {
        audit_attend(audit);
        bool was_learning = !audit->learning.is_over;
        if (is_closing(audit) && suspects_work(audit))
            continue;
        if (is_closing(audit) && audit->options.runs)
            break;
        if (!work_once(audit, clocks)) {
            audit->summary.is_exhausted = !was_learning && !audit_is_over(audit);
            usleep(was_learning ? 10000 : 0);
        }
    }
}

static void begin_record(struct audit *audit) {
    struct campaign_record *record = &audit->summary.record;
    const struct abilities *abilities = &audit->abilities;
    record->seed = (long)audit->target.seed;
    record->tested.python = text_format("%.*s", (int)sizeof abilities->version, abilities->version);
    record->tested.executable = xstrdup(audit->target.python);
    record->tested.is_free_threaded = abilities->free_threaded;
    record->tested.gil = audit->summary.keeps_gil_off || (abilities->free_threaded && !abilities->gil_is_on)
                             ? MAYBE_FALSE
                             : MAYBE_TRUE;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++) {
        if (lever_obstacle(lever, &audit->target, abilities))
            audit->target.levers &= ~LEVER_BIT(lever);
        if (audit->target.levers & LEVER_BIT(lever))
            VEC_PUSH(&record->levers, (struct lever_use){xstrdup(lever_name(lever))});
    }
    target_copy(&record->target, &audit->target);
    if (audit->summary.gil_wanted_by)
        audit_note(audit,
                   "%s does not declare that it can run without the GIL. The GIL was kept off all the same.",
                   audit->summary.gil_wanted_by);
    if (audit->options.leaves_out_changed)
        audit_note(audit, "No call was raced with one that changes a shared object.");
    if (!abilities->can_preempt)
        audit_note(audit, "Calls cannot be traced on this processor, so they were paired blindly.");
}

static void note_count(struct audit *audit, long count, const char *one, const char *many, const char *rest) {
    if (count)
        audit_note(audit, "%ld %s %s", count, count == 1 ? one : many, rest);
}

static void end_record(struct audit *audit) {
    struct audit_summary *summary = &audit->summary;
    long untraced = 0;
    VEC_EACH (use, &audit->uses)
        untraced += !(*use)->is_traced;
    for (size_t i = 0; i < COVERAGE_WORDS; i++)
        summary->reached_bytes += CODE_PER_BIT * __builtin_popcountll(audit->coverage[i]);
    summary->is_learning = !audit->learning.is_over;
    table_sort(&summary->table);
    VEC_EACH (each, &summary->table.findings)
        words_add(&summary->record.findings, path_name(each->finding->folder));
    summary->record.tested.leads = (struct lead_counts){table_count(&summary->table).schedules,
                                                        (long)conflicts_leads_left(audit->conflicts)};
    summary->record.seconds = clock_seconds() - audit->options.began;
    summary->is_complete = summary->is_exhausted && !tested_has_losses(&summary->record.tested) &&
                           !audit->slow_calls && !audit->dropped;
    if (summary->is_learning)
        audit_note(audit, "It was still learning calls. Run it again to go on, or give it a longer --time.");
    note_count(audit, untraced, "call was", "calls were", "learned, but not yet traced.");
    note_count(audit, audit->slow_calls, "call was", "calls were", "too slow to trace.");
    note_count(audit, audit->not_confirmed, "more failure was", "more failures were",
               "seen, with no time left to confirm; give it a longer --time.");
    note_count(audit, audit->repeats, "more failure is", "more failures are",
               "of calls that have several findings, and got no case.");
    note_count(audit, audit->private_failures, "failure needs", "failures need",
               "no thread, only made-up arguments for private code, and got no case.");
    note_count(audit, audit->dropped, "failure", "failures",
               "did not come again in a new process, and got no finding.");
}

static bool has_called(const struct audit *audit, struct error *error) {
    const struct audit_summary *summary = &audit->summary;
    const struct callable *example = NULL;
    if (summary->traced || summary->table.findings.count)
        return true;
    bool has_untraced = false;
    VEC_EACH (use, &audit->uses)
        has_untraced |= !(*use)->is_traced;
    if (summary->is_learning || has_untraced)
        return fail(
            error, "no call of %s was tested before the audit ended; give it a longer --time, or more --runs",
            summary->module);
    VEC_EACH (each, &summary->table.callables)
        example = !example && (*each)->is_native && (*each)->why_not_called ? *each : example;
    if (!example)
        return fail(error, "%s has native code, but offers no native function or type to call",
                    summary->module);
    return fail(
        error,
        "no call of %s could be made to work. %s, for one: %s. Show the audit some calls with --tests PATH",
        summary->module, example->name, example->why_not_called);
}

bool audit_run(struct audit *audit, struct error *error) {
    // A made-up number may be taken for a descriptor, so the calls must not inherit the caller's.
    files_close_on_exec();
    if (!survey_module(audit, error))
        return false;
    begin_record(audit);
    if (!memory_open(audit, error))
        return false;
    work(audit);
    learning_stop(audit);
    runs_stop(audit);
    suspects_finish(audit);
    end_record(audit);
    bool is_saved =
        memory_close(audit, error) && audit_write_reports(&audit->summary, audit->options.out, error);
    return is_saved && (!audit->is_broken || fail(error, "%s", audit->problem.text)) &&
           has_called(audit, error);
}
