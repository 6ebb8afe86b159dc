// Shared by the files that make up a campaign.
#pragma once

#include "campaign/campaign.h"
#include "finding/runner.h"

struct excuse_count {
    const struct rule *rule;
    long runs;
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
    struct proposal *proposals; // one for each driver
    struct aim_list stress_aims;
    struct aims aims;
    struct counter attempts; // by signature
    VEC(struct flaky) flaky;
    VEC(struct excuse_count) excuses;
    long last_new_run;
    bool has_threads; // of its own: a lever may start one too
    double deadline;
    bool is_over;
};

// In failures.c. A failed run, with the driver that made it. False if a finding could not be saved.
bool failures_take(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                   const struct outcome *outcome, struct error *error);
// Saves the flaky findings.
bool failures_finish(struct campaign *campaign, struct error *error);

// In race_effects.c. Looks for a schedule on which this race, first seen on `plan`, does damage.
void race_effects_search(struct campaign *parent, const struct outcome *race, const struct plan *plan);

// In baseline.c. Runs the empty tape, sets the limits and levers from it, and creates the search.
bool baseline_run(struct campaign *campaign, struct error *error);

// In summary.c.
__attribute__((format(printf, 2, 3))) void summary_note(struct campaign *campaign, const char *format, ...);
void summary_count_run(struct campaign *campaign, const struct driver *driver, const struct outcome *outcome);
void summary_count_loss(struct campaign *campaign, enum limit limit, uint64_t count);
// Adds the closing notes and writes campaign.json.
bool summary_close(struct campaign *campaign, struct error *error);
void corpus_load(struct campaign *campaign);
void corpus_add(struct campaign *campaign, const struct plan *plan);

// In campaign.c.
struct runner campaign_runner(struct campaign *campaign, struct driver *driver, enum run_mode mode);
// Points every driver at these functions from its next run.
void campaign_aim(struct campaign *campaign, const struct aim_list *list, const struct channel *loaded);
