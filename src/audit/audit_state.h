// Shared by the files that make up an audit.
#pragma once

#include "audit/audit.h"
#include "audit/conflicts.h"
#include "campaign/campaign.h"
#include "finding/outcome.h"

// Only the learner keeps these.
struct learning {
    struct target target;
    struct driver driver;
    struct _GString *journal; // what the next run has to know
    bool has_begun, is_over;
    uint32_t calls_seen; // by the latest look at the run, at this time
    double looked_at, cpu_seconds;
    long barren_runs;
};

// A failure that has yet to be confirmed.
struct suspect {
    struct program program; // It owns `expected`.
    struct plan plan;
    char *signature;
    enum kind kind;
    long run;
    double seconds;
};

// A pair that has had a shot, and may get more attention.
struct prospect {
    struct program program;
    struct plan plan;
    uint64_t accesses; // a hash of the two instructions
};

struct audit {
    struct audit_options options;
    struct audit_summary summary;
    json_t *survey;
    struct symbols *symbols;
    struct abilities abilities;
    struct learning learning;

    struct target target;     // of the runs that make the calls
    struct driver *drivers;   // one for each job
    struct lane lanes[LANES]; // as the latest race showed them
    struct error problem;     // why it cannot go on, if `is_broken`
    bool is_broken, imports_changed;
    double next_progress;

    struct _GHashTable *subjects; // by text
    struct _GHashTable *uses_by_hash;
    VEC(struct use *) uses;
    VEC(struct use *) crashing_calls; // that learning came upon
    struct conflicts *conflicts;
    struct _GHashTable *serial_records;
    uint64_t *coverage, *kept_coverage;

    VEC(struct suspect) suspects;
    struct counter suspected, confirmed; // by signature and sharing
    struct findings causes[SHARING_KIND_COUNT];
    VEC(struct prospect) to_search, to_collide;
    struct counter done;     // searches and collisions, also those of earlier audits
    struct counter searched; // by callable
    size_t blindly_paired;
    struct shared_places places;
    long not_confirmed, repeats, private_failures, dropped, slow_calls;

    FILE *journal_file, *log_file;
    uint64_t build; // changes with the package and the interpreter
};

// In audit.c.
double audit_seconds_left(const struct audit *audit);
bool audit_is_over(const struct audit *audit);
// Whether this shard is the one to work on what has this hash.
bool audit_owns(const struct audit *audit, uint64_t hash);
// Shows progress, and looks after the learner.
void audit_attend(struct audit *audit);
__attribute__((format(printf, 2, 3))) void audit_note(struct audit *audit, const char *format, ...);
struct losses *audit_losses(struct audit *audit);

// In survey.c.
bool survey_module(struct audit *audit, struct error *error);
// A target that calls `function` of python/jostle/audit, with the audit's settings.
void survey_make_target(const struct audit *audit, struct target *target, const char *module);
// Has the calls' runs import this module too.
void survey_add_import(struct audit *audit, const char *name);

// In runs.c.
struct job {
    struct program program;
    struct plan plan;
    const char *task;
    struct request request;
    void *context;
};
// `next` gives false when there is no more to do. `done` is not called for a run that was lost.
struct batch_work {
    bool (*next)(struct audit *audit, struct job *job, void *context);
    void (*done)(struct audit *audit, struct job *job, struct driver *driver, const struct outcome *outcome,
                 void *context);
    void *context;
};
// Returns how many runs it made, which is at most `most` for each job.
long runs_make(struct audit *audit, long most, struct batch_work work);
// One run, whose driver is returned. NULL if it was lost.
struct driver *runs_make_one(struct audit *audit, struct job *job, struct outcome *outcome);
bool runs_warm(struct audit *audit);
void runs_stop(struct audit *audit);
void runs_ask(struct driver *driver, const char *question);
// The caller frees it.
char *runs_answer(const struct driver *driver);
void runs_take_coverage(struct audit *audit, const struct driver *driver);
// Whether the run failed in a way that is the library's doing.
bool runs_is_suspect(const struct outcome *outcome);

// In journal.c. Takes in one record, and returns whether the learner needs it again.
bool journal_take(struct audit *audit, const json_t *record);
// Takes in the lines, and with `is_new` stores them.
void journal_add(struct audit *audit, const char *lines, bool is_new);
void use_free(struct use *use);
void subject_free(void *subject);

// In serial.c.
enum serial_verdict { SERIAL_FINE, SERIAL_WRONG, SERIAL_FAILS };
// With SERIAL_WRONG, the caller frees *expected. A NULL answer asks only whether both orders pass.
enum serial_verdict serial_judge(struct audit *audit, const struct program *program, const char *answer,
                                 char **expected);
void serial_record_free(void *record);

// In suspects.c.
void suspects_add(struct audit *audit, const struct program *program, const struct plan *plan,
                  const char *signature, enum kind kind);
// Whether time is short for confirming them.
bool suspects_are_waiting(const struct audit *audit);
void suspects_finish(struct audit *audit);
// Marks the program's pair, or its one callable.
void suspects_mark(struct audit *audit, const struct program *program, enum kind kind, bool is_confirmed,
                   const char *signature);

// In findings.c.
// The finding's case gets to say what it is about. `suspect` may be NULL.
void findings_take_new(struct audit *audit, const char *folder, const struct program *program,
                       const struct suspect *suspect);
// From an earlier audit. False if the case is gone.
bool findings_take_stored(struct audit *audit, const char *folder);

// In searches.c.
struct search_order {
    const struct program *program;
    const struct plan *seed; // or NULL
    const char *strategies;  // or NULL for all
    uint32_t levers;
    long runs;
    double seconds;
    const struct suspect *suspect; // whose first sighting the findings get, or NULL
};
// Adds to the schedules that the calls have had. Returns their pair, or NULL for one call.
struct pair *searches_count(struct audit *audit, const struct program *program, long schedules);
// Returns whether it met a failure that now has a finding.
bool searches_run(struct audit *audit, struct search_order order);

// The activities. Each does a little work, and returns false if it has none for now.
bool learning_work(struct audit *audit);
bool footprints_work(struct audit *audit);
bool shots_work(struct audit *audit);
bool suspects_work_on_news(struct audit *audit); // only races of an ordinary callable that has no finding
bool suspects_work(struct audit *audit);
bool races_work(struct audit *audit);
bool searches_work_on_pairs(struct audit *audit);
bool searches_work_on_faults(struct audit *audit);

// In learning.c. With more than one job, learning goes on beside the other activities.
bool learning_is_aside(const struct audit *audit);
void learning_attend(struct audit *audit);
void learning_stop(struct audit *audit);

// In memory.c.
bool memory_open(struct audit *audit, struct error *error);
void memory_keep_footprint(struct audit *audit, const struct use *use, const struct touch *touches,
                           size_t count);
void memory_keep_shot(struct audit *audit, uint64_t key);
// Adds the key to `done`. Returns whether it was new.
bool memory_begin_once(struct audit *audit, uint64_t key);
bool memory_close(struct audit *audit, struct error *error);
