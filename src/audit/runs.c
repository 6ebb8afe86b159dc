// Making an audit's runs. One set of drivers has imported the package, and each run is told its program.
#include "audit/audit_state.h"

#include "util/clock.h"
#include "util/text.h"

#include <string.h>

enum { MOST_LOST_RUNS = 50 };
#define WAIT_SECONDS 0.05

void runs_ask(struct driver *driver, const char *question) {
    struct exchange *exchange = &driver->channel->exchange;
    memset(&exchange->run, 0, sizeof exchange->run);
    snprintf(exchange->question, sizeof exchange->question, "%s", question);
    driver->selection = "asked"; // So no checkpoint is used, and a campaign that restarts the driver shows.
}

char *runs_answer(const struct driver *driver) {
    const struct exchange *exchange = &driver->channel->exchange;
    return text_format("%.*s", (int)(exchange->run.answer_size % MAX_ANSWER), exchange->answer);
}

void runs_take_coverage(struct audit *audit, const struct driver *driver) {
    for (size_t i = 0; driver->channel && i < COVERAGE_WORDS; i++)
        audit->coverage[i] |= driver->channel->exchange.coverage[i];
}

static void stop(struct audit *audit, struct driver *driver) {
    runs_take_coverage(audit, driver);
    driver_stop(driver);
}

void runs_stop(struct audit *audit) {
    for (long i = 0; i < audit->options.jobs; i++)
        stop(audit, &audit->drivers[i]);
}

bool runs_warm(struct audit *audit) {
    if (audit->imports_changed)
        runs_stop(audit);
    audit->imports_changed = false;
    for (struct driver *driver = audit->drivers; driver < audit->drivers + audit->options.jobs; driver++)
        if (driver->state == DRIVER_STOPPED && !audit->is_broken) {
            stop(audit, driver);
            audit->is_broken = !driver_start(driver, &audit->target, 0, &audit->problem);
        }
    for (long i = 0; i < audit->options.jobs && !audit->is_broken && !drivers_interrupted; i++)
        audit->is_broken = !driver_await_ready(&audit->drivers[i], &audit->problem) && !drivers_interrupted;
    return !audit->is_broken && !drivers_interrupted;
}

bool runs_is_suspect(const struct outcome *outcome) {
    // An exception can come only from making the objects, since those of the calls are caught.
    return outcome->verdict == VERDICT_FAILED &&
           !kind_has(outcome->report.kind_id, KIND_IS_ORDINARY | KIND_IS_LIMIT);
}

static void begin(struct driver *driver, const struct job *job) {
    char *text = program_text(&job->program, job->task ? job->task : "");
    runs_ask(driver, text);
    free(text);
    struct request request = job->request;
    request.trace.is_of_calls |=
        request.mode == MODE_PLAIN; // This spares it the events that a search would read.
    driver_begin_run(driver, &job->plan, request);
}

// False if the run was lost.
static bool finish(struct audit *audit, struct driver *driver, struct outcome *outcome) {
    const struct abilities *abilities = &driver->channel->abilities;
    outcome_judge(outcome, driver, audit->symbols);
    if (outcome->verdict != VERDICT_LOST) {
        audit->summary.record.runs++;
        if (outcome->verdict != VERDICT_EXCUSED)
            losses_add(audit_losses(audit), &driver->channel->result.losses);
        return true;
    }
    if (abilities->is_broken || ++audit_losses(audit)->of[LIMIT_LOST_RUNS] > MOST_LOST_RUNS)
        audit->is_broken = !fail(&audit->problem, "the drivers keep dying: %.400s",
                                 abilities->problem[0] ? abilities->problem : "something outside kills them");
    stop(audit, driver);
    return false;
}

static struct driver *await_any(struct audit *audit) {
    struct driver *driver = NULL;
    while (!drivers_interrupted &&
           !(driver = drivers_wait(audit->drivers, (size_t)audit->options.jobs, WAIT_SECONDS)))
        audit_attend(audit);
    return driver;
}

struct driver *runs_make_one(struct audit *audit, struct job *job, struct outcome *outcome) {
    *outcome = (struct outcome){.verdict = VERDICT_LOST};
    if (!runs_warm(audit))
        return NULL;
    begin(audit->drivers, job);
    return await_any(audit) && finish(audit, audit->drivers, outcome) ? audit->drivers : NULL;
}

long runs_make(struct audit *audit, long most, struct batch_work work) {
    long jobs = audit->options.jobs - (learning_is_aside(audit) && !audit->learning.is_over), begun = 0,
         running = 0;
    struct job *slots = xalloc((size_t)jobs * sizeof *slots);
    for (bool has_more = runs_warm(audit); has_more || running;) {
        for (long i = 0; i < jobs && has_more; i++) {
            if (audit->drivers[i].state != DRIVER_IDLE)
                continue;
            plan_free(&slots[i].plan);
            slots[i] = (struct job){0};
            if (!(has_more = begun < most * jobs && !audit_is_over(audit) &&
                             work.next(audit, &slots[i], work.context)))
                break;
            begin(&audit->drivers[i], &slots[i]);
            begun++;
            running++;
        }
        struct driver *driver = running ? await_any(audit) : NULL;
        struct outcome outcome;
        if (!driver)
            break;
        running--;
        if (finish(audit, driver, &outcome))
            work.done(audit, &slots[driver - audit->drivers], driver, &outcome, work.context);
        outcome_free(&outcome);
    }
    for (long i = 0; i < jobs; i++)
        plan_free(&slots[i].plan);
    free(slots);
    return begun;
}
