// What a campaign did and what it tested. docs/cases.md gives it as campaign.json.
// A record owns all that it points to, and all zeros is an empty one.
#pragma once

#include "finding/finding.h"

enum { CAMPAIGN_FORMAT = 1 };

// What a pass stands on.
struct tested {
    struct losses losses;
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
    struct tested tested;
    char *folder; // where it was read from, or NULL; no part of campaign.json
};

extern const struct schema tested_schema, losses_schema;

bool campaign_record_read(struct campaign_record *record, const char *path, struct error *error);
// Writes campaign.json in this folder.
bool campaign_record_write(const struct campaign_record *record, const char *folder, struct error *error);
void campaign_record_free(struct campaign_record *record);

// NULL if the lever was off.
struct lever_use *campaign_record_lever(const struct campaign_record *record, const char *name);
// Adds what another search of the same target tested.
void tested_join(struct tested *tested, const struct tested *other);
