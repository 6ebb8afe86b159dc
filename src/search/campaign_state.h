// Shared by the files that make up a campaign.
#pragma once

#include "search/campaign.h"
#include "search/findings/lab.h"

struct excuse_count {
    const char *note;
    long runs;
};

// A failure that has not replayed every time. It is reported at the end unless a better tape turns up.
struct doubtful {
    json_t *finding;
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
    struct tally attempts; // by signature
    VEC(struct doubtful) doubtful;
    VEC(struct excuse_count) excuses;
    json_t *coverage;
    uint32_t warnings;
    long unconfirmed, last_new_run;
    bool has_threads; // of its own: a lever may start one too
    double deadline;
    bool is_over;
};

// In intake.c. A failed run, with the driver that made it. False if a finding could not be saved.
bool intake_failure(struct campaign *campaign, struct driver *driver, const struct proposal *proposal,
                    const struct outcome *outcome, struct error *error);
// Saves the doubtful findings.
bool intake_finish(struct campaign *campaign, struct error *error);

bool intake_has_published(const struct campaign *campaign, const char *signature);

// In harm.c. Looks for a schedule on which this race, first seen on `plan`, does damage.
void harm_search(struct campaign *parent, const struct outcome *race, const struct plan *plan);

// In baseline.c. Runs the empty tape, sets the limits and levers from it, and creates the search.
bool baseline_run(struct campaign *campaign, struct error *error);

// In ledger.c.
__attribute__((format(printf, 2, 3))) void ledger_note(struct campaign *campaign, const char *format, ...);
void ledger_count_run(struct campaign *campaign, const struct driver *driver, const struct outcome *outcome);
// Adds the closing notes and writes campaign.json.
bool ledger_close(struct campaign *campaign, struct error *error);
void corpus_load(struct campaign *campaign);
void corpus_add(struct campaign *campaign, const struct plan *plan);

// In campaign.c.
struct lab campaign_lab(struct campaign *campaign, struct driver *driver, enum run_mode mode);
// Points every driver at these functions from its next run.
void campaign_aim(struct campaign *campaign, const struct aim_list *list, const struct channel *loaded);
