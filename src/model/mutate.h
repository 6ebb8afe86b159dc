// Random edits to a tape, for libFuzzer's mutator and for the supervisor's search. What a choice needs comes
// from its row in levers.def, so a new lever needs no code here. Nothing here allocates or calls libc.
#pragma once

#include "model/channel.h"
#include "util/random.h"

// A tape, and what a run of it showed. Everything is borrowed.
struct mutator {
    struct tape_view *tape;
    struct random *random;
    uint32_t levers;
    const struct event *events; // all of the run's, or a sample
    size_t event_count;
    uint32_t thread_count, data_used;
    bool has_focus;
    bool counts_instructions; // A choice may wait for `other` instructions after its step.
    uint16_t hold_ms;         // for a pause
    bool (*is_worth_a_pause)(const struct event *event); // NULL if every event is
};

// Each returns false, and leaves the tape as it was, if it does not apply.

// Adds a choice of this kind where it can take effect.
bool mutate_add_choice(struct mutator *mutator, enum choice_kind kind);
// The same for a kind that is drawn by the weights in levers.def.
bool mutate_add_any_choice(struct mutator *mutator);
bool mutate_remove_choice(struct mutator *mutator);
// Moves a choice by a few steps.
bool mutate_move_choice(struct mutator *mutator);

// Changes some of the bytes that the run drew, and supplies more in case it now draws further.
bool mutate_drawn_bytes(struct mutator *mutator);

// These edit the data in whole records, each of which is one operation of a harness.
bool mutate_add_records(struct mutator *mutator);
bool mutate_repeat_record(struct mutator *mutator);
bool mutate_remove_record(struct mutator *mutator);
bool mutate_change_record(struct mutator *mutator);
// Keeps the first records of the tape, and continues with the last of `other` and its choices that have no
// step.
void mutate_cross(struct mutator *mutator, const struct tape_view *other);
