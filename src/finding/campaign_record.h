// What a campaign did and what it tested. docs/cases.md gives it as campaign.json.
// A record owns all that it points to, and all zeros is an empty one.
#pragma once

#include "finding/finding.h"

enum { CAMPAIGN_FORMAT = 1 };

struct lead_counts {
    long tried, left;
};

// Of the code in focus, or else of the target's own native code.
struct functions_seen {
    struct words ran;
    struct words concurrent; // while another thread was in that code too
};

// What a pass stands on.
struct tested {
    char *python, *executable; // the version, and the path; NULL for a native program
    bool is_free_threaded;     // as it was built
    enum maybe gil;
    char *gil_enabled_by; // the module whose import turned it back on, or NULL
    struct functions_seen functions;
    struct words unlocked_conflicts; // "get (a.c:3) and put (a.c:9)"
    struct lead_counts leads;
    struct losses losses;
    struct words unavailable; // the notes that name a lever, or a part of one, that cannot work here
    char *nothing;            // why the search tested nothing, or NULL
};

// A failure that is only a note.
struct excused_failure {
    char *rule;
    char *signature, *message; // NULL if it stands for all of the rule's that are not listed
    char *place;               // "jobs.py:22", or NULL
    char *folder;              // of the case that replays it, or NULL
    long runs;
};

struct lever_use {
    char *name;   // A stored record may know more levers than this Jostle.
    long chances; // distinct sites at which it could act
    long fired;   // runs in which it did
};

struct coverage_sample {
    double seconds;
    long reached; // distinct sites and conflicts by then
};

struct campaign_record {
    struct target target;
    long runs, seed; // -1 if a stored record does not say
    double seconds;
    VEC(struct lever_use) levers; // those that were on
    VEC(struct coverage_sample) coverage;
    struct words findings; // the names of their cases' folders
    struct words notes;
    VEC(struct excused_failure) excused;
    struct tested tested;
    char *folder; // where it was read from, or NULL; no part of campaign.json
};

extern const struct schema tested_schema, losses_schema, excused_failures_schema;

bool campaign_record_read(struct campaign_record *record, const char *path, struct error *error);
// Writes campaign.json in this folder.
bool campaign_record_write(const struct campaign_record *record, const char *folder, struct error *error);
void campaign_record_free(struct campaign_record *record);

// One that is past the limit is counted as a loss.
__attribute__((format(printf, 2, 0))) void campaign_record_note(struct campaign_record *record,
                                                                const char *format, va_list arguments);
// NULL if the lever was off.
struct lever_use *campaign_record_lever(const struct campaign_record *record, const char *name);
bool tested_has_losses(const struct tested *tested);
// Adds what another search of the same target tested.
void tested_join(struct tested *tested, const struct tested *other);
