#include "campaign/campaign_state.h"

#include "util/clock.h"
#include "util/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LOST_RUNS = 20, STRESS_MS = 100, IDLE_RUNS = 2000, LEAST_IDLE_RUNS = 60, IDLE_RUNS_PER_SITE = 6 };
#define PROGRESS_PERIOD 0.1

struct campaign *campaign_create(struct target *target, const struct campaign_options *options) {
    const struct campaign_loans *loans = &options->loans;
    struct campaign *campaign = xalloc(sizeof *campaign);
    *campaign = (struct campaign){
        .options = *options,
        .target = target,
        .symbols = loans->symbols ? loans->symbols : symbols_create(),
        .drivers = loans->drivers ? loans->drivers : xalloc((size_t)options->jobs * sizeof(struct driver)),
        .proposals = xalloc((size_t)options->jobs * sizeof(struct proposal)),
        .is_set_aside = xalloc((size_t)options->jobs * sizeof(bool)),
        .deadline = options->began + options->seconds};
    clock_gettime(CLOCK_REALTIME_COARSE, &campaign->began_at);
    return campaign;
}

void campaign_stop_drivers(struct campaign *campaign) {
    for (long i = 0; !campaign->options.loans.drivers && i < campaign->options.jobs; i++)
        driver_stop(&campaign->drivers[i]);
    driver_stop(&campaign->spare);
}

void campaign_free(struct campaign *campaign) {
    campaign_stop_drivers(campaign);
    for (long i = 0; i < campaign->options.jobs; i++)
        plan_free(&campaign->proposals[i].plan);
    VEC_EACH (flaky, &campaign->flaky) {
        finding_free(flaky->finding);
        plan_free(&flaky->plan);
        plan_free(&flaky->original);
    }
    VEC_FREE(&campaign->flaky);
    VEC_FREE(&campaign->excuses);
    counter_free(&campaign->excuse_counts);
    tested_free_state(campaign);
    aim_list_free(&campaign->stress_aims);
    counter_free(&campaign->attempts);
    search_free(campaign->search);
    if (!campaign->options.loans.symbols)
        symbols_free(campaign->symbols);
    findings_free(&campaign->summary.findings);
    campaign_record_free(&campaign->summary.record);
    if (!campaign->options.loans.drivers)
        free(campaign->drivers);
    free(campaign->proposals);
    free(campaign->is_set_aside);
    free(campaign);
}

const struct campaign_summary *campaign_summary(const struct campaign *campaign) {
    return &campaign->summary;
}

struct runner campaign_runner(struct campaign *campaign, struct driver *driver, enum run_mode mode) {
    return (struct runner){campaign->target,
                           driver,
                           campaign->symbols,
                           (size_t)campaign->options.jobs,
                           mode == MODE_LEAKS ? mode : MODE_PLAIN,
                           campaign->options.began,
                           &campaign->spare};
}

void campaign_aim(struct campaign *campaign, const struct aim_list *list, const struct channel *loaded) {
    summary_count_loss(campaign, LIMIT_AIMS, aim_resolve(list, loaded, campaign->symbols, &campaign->aims));
}

static void begin_run(struct campaign *campaign, struct driver *driver, const struct proposal *proposal) {
    struct channel *channel = driver->channel;
    if (memcmp(&channel->aims, &campaign->aims, sizeof channel->aims) != 0) {
        channel->aims = campaign->aims;
        memset(channel->site_cache, 0, sizeof channel->site_cache);
    }
    driver_begin_run(driver, &proposal->plan,
                     (struct request){.mode = proposal->mode,
                                      .stress_ms = STRESS_MS,
                                      .seconds = proposal->seconds,
                                      .trace = proposal->trace});
}

// Returns how many drivers are at work.
static long keep_drivers_busy(struct campaign *campaign) {
    long running = 0, starting = 0;
    for (long i = 0; i < campaign->options.jobs; i++) {
        running += campaign->drivers[i].state == DRIVER_RUNNING;
        starting += campaign->drivers[i].state == DRIVER_STARTING;
    }
    bool has_idle = false;
    for (long i = 0; i < campaign->options.jobs; i++) {
        struct driver *driver = &campaign->drivers[i];
        bool is_allowed =
            !campaign->options.runs || campaign->summary.record.runs + running < campaign->options.runs;
        if (driver->state == DRIVER_IDLE && is_allowed && !campaign->is_set_aside[i] &&
            search_propose(campaign->search, &campaign->proposals[i])) {
            begin_run(campaign, driver, &campaign->proposals[i]);
            running++;
        }
        has_idle |= driver->state == DRIVER_IDLE;
    }
    return running || has_idle ? running : starting;
}

// A failure will want a new process to replay in. That can start while the stack is being read and the tape
// shrunk, unless the user's runs must not overlap.
static void prepare_for_replay(struct campaign *campaign, const struct channel *channel) {
    struct error ignored;
    if (campaign->options.jobs > 1 && channel->result.kind && campaign->spare.state == DRIVER_STOPPED)
        driver_start(&campaign->spare, campaign->target, 0, &ignored);
}

static bool take_lost_run(struct campaign *campaign, struct driver *driver, struct error *error) {
    const struct campaign_record *record = &campaign->summary.record;
    const struct abilities *abilities = &driver->channel->abilities;
    bool works = true;
    summary_count_loss(campaign, LIMIT_LOST_RUNS, 1);
    if (abilities->is_broken)
        works = fail(error, "%.500s", abilities->problem);
    else if ((long)record->tested.losses.of[LIMIT_LOST_RUNS] > MOST_LOST_RUNS + record->runs / 100)
        works = fail(error, "the drivers keep dying: %.400s",
                     abilities->problem[0] ? abilities->problem : "something outside kills them");
    driver_stop(driver);
    return works;
}

static void show_to_search(struct campaign *campaign, const struct proposal *proposal,
                           const struct channel *channel, bool failed) {
    size_t main_sites = search_progress(campaign->search)->main_sites;
    if (search_observe(campaign->search, proposal, channel, failed)) {
        if (campaign->has_threads || search_progress(campaign->search)->main_sites > main_sites)
            campaign->last_new_run = campaign->summary.record.runs;
        if (!failed)
            corpus_add(campaign, &proposal->plan);
    } else if (!failed && campaign->options.on_dull_run) {
        campaign->options.on_dull_run(&proposal->plan, channel, campaign->options.context);
    }
}

static bool take_run(struct campaign *campaign, struct driver *driver, struct error *error) {
    struct proposal *proposal = &campaign->proposals[driver - campaign->drivers];
    campaign->is_set_aside[driver - campaign->drivers] = false;
    struct outcome outcome = {0};
    // A trace that has used up its share of the time has not failed, and what it saw until then counts.
    bool was_cut_off = proposal->seconds > 0 && driver->ending == ENDED_BY_TIMEOUT, works = true;
    if (!was_cut_off) {
        prepare_for_replay(campaign, driver->channel);
        outcome_judge(&outcome, driver, campaign->symbols);
    }
    if (outcome.verdict != VERDICT_LOST) {
        summary_count_run(campaign, driver, outcome.verdict);
        show_to_search(campaign, proposal, driver->channel, outcome.verdict == VERDICT_FAILED);
    }
    if (outcome.verdict == VERDICT_LOST)
        works = take_lost_run(campaign, driver, error);
    else if (outcome.verdict == VERDICT_FAILED)
        works = failures_take(campaign, driver, proposal, &outcome, error);
    else if (outcome.verdict == VERDICT_EXCUSED)
        excused_take(campaign, driver, proposal, &outcome);
    else if (control_is_due(campaign, proposal, driver->channel))
        control_check_drift(campaign, driver);
    outcome_free(&outcome);
    if (works && driver->state == DRIVER_STOPPED && !drivers_interrupted && !campaign->is_over) {
        driver_stop(driver);
        works = driver_start(driver, campaign->target, 0, error);
    }
    return works;
}

// False if the run needs more than a look, which has to wait: one failure is examined at a time.
static bool take_run_in_passing(struct campaign *campaign, struct driver *driver) {
    struct proposal *proposal = &campaign->proposals[driver - campaign->drivers];
    struct outcome outcome;
    outcome_judge(&outcome, driver, campaign->symbols);
    bool is_taken = outcome.verdict == VERDICT_PASSED || outcome.verdict == VERDICT_EXCUSED;
    if (is_taken) {
        summary_count_run(campaign, driver, outcome.verdict);
        show_to_search(campaign, proposal, driver->channel, false);
    }
    if (outcome.verdict == VERDICT_EXCUSED)
        excused_take(campaign, driver, proposal, &outcome);
    outcome_free(&outcome);
    return is_taken;
}

void campaign_search_meanwhile(void *context, const struct driver *awaited) {
    struct campaign *campaign = context;
    if (campaign->search && clock_seconds() < campaign->deadline)
        keep_drivers_busy(campaign);
    struct driver *driver = drivers_wait(campaign->drivers, (size_t)campaign->options.jobs, PROGRESS_PERIOD);
    struct error ignored; // What stops one driver from starting will stop the next replay too.
    if (driver && driver->state == DRIVER_STARTING)
        driver_await_ready(driver, &ignored);
    else if (driver && driver != awaited)
        campaign->is_set_aside[driver - campaign->drivers] = !take_run_in_passing(campaign, driver);
}

static struct driver *one_set_aside(const struct campaign *campaign) {
    for (long i = 0; i < campaign->options.jobs; i++)
        if (campaign->is_set_aside[i] && campaign->drivers[i].channel)
            return &campaign->drivers[i];
    return NULL;
}

static void update_summary(struct campaign *campaign) {
    campaign->summary.record.seconds = clock_seconds() - campaign->options.began;
    if (campaign->search)
        campaign->summary.progress = *search_progress(campaign->search);
}

// With one thread there are only a few faults to try at each site, so a small target is soon done.
// Finalization and a lever's own thread have many sites, which are the same for every target.
static bool is_idle(const struct campaign *campaign) {
    const struct search_progress *progress = search_progress(campaign->search);
    long patience = LEAST_IDLE_RUNS + IDLE_RUNS_PER_SITE * (long)progress->main_sites;
    if (campaign->has_threads || patience > IDLE_RUNS)
        patience = IDLE_RUNS;
    if (campaign->options.aims && progress->aimed_leads_left)
        return false;
    return campaign->summary.record.runs > 2 * campaign->last_new_run + patience;
}

static bool search_on(struct campaign *campaign, struct error *error) {
    double next_progress = 0;
    while (!campaign->is_over && !campaign->starts_afresh && !drivers_interrupted) {
        struct driver *driver = one_set_aside(campaign);
        if (driver && !take_run(campaign, driver, error))
            return drivers_interrupted;
        if (driver)
            continue;
        if (!reserve_release_if_due(campaign, error))
            return false;
        double now = clock_seconds();
        if ((campaign->summary.is_out_of_time = now >= campaign->deadline))
            break;
        if ((campaign->options.stop_when_idle && is_idle(campaign)) || !keep_drivers_busy(campaign)) {
            campaign->summary.is_exhausted =
                !campaign->options.runs || campaign->summary.record.runs < campaign->options.runs;
            break;
        }
        if (now >= next_progress && campaign->options.on_progress) {
            next_progress = now + PROGRESS_PERIOD;
            update_summary(campaign);
            campaign->options.on_progress(campaign, campaign->options.context);
        }
        driver = drivers_wait(campaign->drivers, (size_t)campaign->options.jobs, PROGRESS_PERIOD);
        if (driver && !(driver->state == DRIVER_STARTING ? driver_await_ready(driver, error)
                                                         : take_run(campaign, driver, error)))
            return drivers_interrupted;
    }
    return true;
}

static bool prepare_out(const char *out, struct error *error) {
    if (folder_make(out, error) &&
        (access(out, W_OK | X_OK) == 0 || fail(error, "cannot write in %s: %s", out, strerror(errno))))
        return true;
    return fail(error, "%s; choose another folder with --out", error->text);
}

static bool search_from_start(struct campaign *campaign, struct error *error) {
    campaign->starts_afresh = false;
    search_free(campaign->search);
    campaign->search = NULL;
    words_free(&campaign->summary.record.notes);
    counter_clear(&campaign->attempts);
    memset(campaign->is_set_aside, 0, (size_t)campaign->options.jobs * sizeof(bool));
    if (!reserve_start_drivers(campaign, error) || !baseline_run(campaign, error))
        return false;
    corpus_load(campaign);
    return search_on(campaign, error);
}

static void gather_functions(struct campaign *campaign) {
    struct driver *first = campaign->drivers;
    bool is_pass = campaign->search && !campaign->is_over && !campaign->summary.findings.count;
    // A suite has too many campaigns to trace each.
    if (is_pass && !campaign->options.loans.drivers && !drivers_interrupted) {
        if (first->state == DRIVER_RUNNING)
            drivers_wait(first, 1, PROGRESS_PERIOD);
        if (first->state == DRIVER_IDLE)
            tested_trace_functions(campaign, first);
    }
    for (long i = 0; i < campaign->options.jobs; i++)
        if (campaign->drivers[i].channel)
            tested_take_functions(campaign, campaign->drivers[i].channel);
}

bool campaign_run(struct campaign *campaign, struct error *error) {
    bool works = prepare_out(campaign->options.out, error) && search_from_start(campaign, error);
    if (works && campaign->starts_afresh)
        works = search_from_start(campaign, error);
    gather_functions(campaign);
    campaign_stop_drivers(campaign);
    update_summary(campaign);
    struct error later;
    if (campaign->search)
        works = failures_finish(campaign, works ? error : &later) &&
                summary_close(campaign, works ? error : &later) && works;
    return works;
}
