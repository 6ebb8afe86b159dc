// Where one failure is examined: runs made one at a time on a warm driver, and replays in new processes.
#pragma once

#include "finding/finding.h"
#include "finding/outcome.h"

// Everything is borrowed.
struct runner {
    struct target *target;
    struct driver *driver; // started when first needed
    struct symbols *symbols;
    size_t jobs;
    enum run_mode mode; // of the failure: MODE_PLAIN or MODE_LEAKS
    double began;       // clock_seconds() when the command started, or 0
    // NULL, or one that has made no run. The next replay takes it, if it has been started.
    struct driver *spare;
    double deadline;    // clock_seconds() after which only the fewest replays are made, or 0
    bool replays_notes; // A run stops at an excused exception, and an excused failure has a signature too.
    uint64_t statement; // statement_hash() of the failure, which two with one signature may differ in
    // If not NULL, this is called again and again in place of waiting for a run on `driver`.
    void (*meanwhile)(void *context, const struct driver *awaited);
    void *context;
};

// 0 for NULL, which stands for any statement.
uint64_t statement_hash(const char *statement);
// Whether the run failed with this signature, which may be NULL for any, and at the runner's statement.
bool runner_recognizes(const struct runner *runner, const struct outcome *outcome, const char *signature);

// One run. False if it could not be made.
bool runner_run(struct runner *runner, const struct plan *plan, struct request request,
                struct outcome *outcome, struct error *error);
// Whether the plan fails with this signature. If so, it loses the choices that took no effect.
bool runner_fails_with(struct runner *runner, struct plan *plan, const char *signature);
// The plan without the choices and data that this run did not use.
void plan_keep_used(struct plan *plan, const struct channel *channel);

struct replays {
    int failed, tried;
    struct finding *finding; // owned: from the fullest replay that had the signature, or NULL
    struct finding *other;   // owned: from a replay that failed in another way, or NULL
    int same_course;         // how many passed the very points that the first did, in its order
    uint64_t course;
    double failed_at; // clock_seconds() when one first had the signature
    bool left_tape;   // some choice was never reached
};
// Runs the plan in `times` new processes. With `gives_up`, stops if the first few do not fail.
bool runner_replay(struct runner *runner, const struct plan *plan, const char *signature, int times,
                   bool gives_up, struct replays *replays, struct error *error);
void replays_free(struct replays *replays);
