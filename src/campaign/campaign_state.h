// Shared by the files that make up a campaign.
#pragma once

#include "campaign/campaign.h"
#include "finding/runner.h"

// Unless the user says otherwise, a run may take this many times as long as the first.
enum { RUN_TIMEOUT_FACTOR = 30 };

struct known_excuse {
    uint64_t key;
    size_t index; // among the record's excused failures
};

// What the controls compare later runs with.
struct first_run {
    bool has_passed;
    uint32_t threads;
    uint64_t steps;
    double seconds; // with the start of its process
};

struct loaded_binary {
    uint32_t id;
    bool is_own; // It came with neither the system nor the interpreter.
    char *path;
};

struct pc_pair {
    struct module_pc first, second;
};

// A failure that has not replayed every time. It is reported at the end unless a better tape turns up.
struct flaky {
    struct finding *finding;
    struct plan plan, original;
};

struct campaign {
    struct campaign_options options;
    struct campaign_summary summary;
    struct target *target;
    struct symbols *symbols;
    struct search *search;
    struct driver *drivers;
    struct driver spare;        // for the next replay
    bool has_reserve;           // The spare is the last job's driver, and started with the others.
    struct proposal *proposals; // one for each driver
    bool *is_set_aside;         // for each: its run failed while another's was being examined
    struct aim_list stress_aims;
    struct aims aims;
    struct counter attempts; // by signature
    VEC(struct flaky) flaky;
    VEC(struct known_excuse) excuses;
    struct counter excuse_counts;
    struct first_run first;
    struct timespec began_at; // on the clock of file times
    long short_runs;          // that did far less than the first
    bool uses_up_imports;     // so each run has to repeat them
    bool starts_afresh;       // The search is to be begun again.
    VEC(struct loaded_binary) binaries;
    VEC(struct focus_function) functions;
    VEC(struct pc_pair) unlocked;
    struct counter unlocked_pairs;
    bool has_extensions; // The interpreter has loaded native code that is not its own.
    long last_new_run;
    bool has_threads; // of its own: a lever may start one too
    double deadline;
    bool is_over;
};

// In campaign.c. A runner's `meanwhile`, whose context is the campaign: the other drivers search on.
void campaign_search_meanwhile(void *context, const struct driver *awaited);

// In failures.c. A failed run, with the driver that made it. False if a finding could not be saved.
bool failures_take(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                   const struct outcome *outcome, struct error *error);
// Saves the flaky findings.
bool failures_finish(struct campaign *campaign, struct error *error);

// In excused.c. A run that the judge excused, with the driver that made it, which may make another.
void excused_take(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                  struct outcome *outcome);
void excused_add_notes(struct campaign *campaign);

// In controls.c. These may end the campaign as one that tested nothing.
// Whether the failure now comes with nothing injected, from a cause outside the target.
bool control_clears(struct campaign *campaign, struct runner *runner, const struct finding *finding);
// Whether this run did so little that it is time for control_check_drift().
bool control_is_due(struct campaign *campaign, const struct proposal *proposal,
                    const struct channel *channel);
// Sees whether the empty tape still does on this driver what it first did. It may restart every driver.
void control_check_drift(struct campaign *campaign, struct driver *driver);
// `tried` is 0 if the target cannot be run that way.
struct replay_counts control_without_jostle(const struct campaign *campaign, enum kind kind);
// Whether it fails with no Jostle once CPython's and glibc's own allocators poison what is freed.
bool control_fails_on_poison(const struct campaign *campaign);

// In tested.c.
// From a run made with `explain`. Returns whether any binary is the target's own.
bool tested_take_binaries(struct campaign *campaign, const struct channel *channel);
bool tested_is_own_binary(const struct campaign *campaign, const char *path);
void tested_take_interpreter(struct campaign *campaign, const struct abilities *abilities);
void tested_take_conflicts(struct campaign *campaign, const struct channel *channel);
// What this driver's runs have seen, before it stops.
void tested_take_functions(struct campaign *campaign, const struct channel *channel);
// Makes one more run on an idle driver.
void tested_trace_functions(struct campaign *campaign, struct driver *driver);
void tested_finish(struct campaign *campaign);
void tested_free_state(struct campaign *campaign);

// In race_effects.c. Looks for a schedule on which this race, first seen on `plan`, does damage.
void race_effects_search(struct campaign *parent, const struct outcome *race, const struct plan *plan);

// In baseline.c. Runs the empty tape, sets the limits and levers from it, and creates the search.
bool baseline_run(struct campaign *campaign, struct error *error);

// In reserve.c. Starts the drivers. One may be kept unused, as the new process of a first replay.
bool reserve_start_drivers(struct campaign *campaign, struct error *error);
// Gives that one to the search, once it has waited for long enough.
bool reserve_release_if_due(struct campaign *campaign, struct error *error);

// In summary.c.
__attribute__((format(printf, 2, 3))) void summary_note(struct campaign *campaign, const char *format, ...);
// A note on what cannot work here. Summaries of many searches keep these, and drop other notes.
__attribute__((format(printf, 2, 3))) void summary_unavailable(struct campaign *campaign, const char *format,
                                                               ...);
__attribute__((format(printf, 2, 3))) void summary_tested_nothing(struct campaign *campaign,
                                                                  const char *reason, ...);
void summary_count_run(struct campaign *campaign, const struct driver *driver, enum verdict verdict);
void summary_count_loss(struct campaign *campaign, enum limit limit, uint64_t count);
// Adds the closing notes and writes campaign.json.
bool summary_close(struct campaign *campaign, struct error *error);
void corpus_load(struct campaign *campaign);
void corpus_add(struct campaign *campaign, const struct plan *plan);

// In campaign.c.
struct runner campaign_runner(struct campaign *campaign, struct driver *driver, enum run_mode mode);
void campaign_stop_drivers(struct campaign *campaign);
// Points every driver at these functions from its next run.
void campaign_aim(struct campaign *campaign, const struct aim_list *list, const struct channel *loaded);
