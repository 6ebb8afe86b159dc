// Fits a timeline of any length, over any number of threads, into a picture of bounded size. It keeps the
// turns around the failure and the marked choices, and the threads that take part in those.
#pragma once

#include "finding/finding.h"

enum { MOST_LANES = 12, MOST_MARKS = 8 };

// One turn of one thread, or a gap that stands for many.
struct column {
    const struct turn *turn; // NULL in a gap
    size_t index;            // in the timeline
    size_t skipped;          // turns in a gap
    size_t lane;
    double left, width; // percent of the picture
};

struct lane_mark {
    const struct made_choice *choice;
    size_t turn; // index in the timeline
    bool is_switch;
};

struct lane_layout {
    VEC(struct column) columns;
    long threads[MOST_LANES];           // by lane
    size_t lanes;                       // not counting the shared one, whose index this is
    size_t threads_sharing;             // in a last lane, when there are too many for one each
    struct lane_mark marks[MOST_MARKS]; // in order of time
    size_t mark_count, choices_unmarked;
    double units; // the width that the picture needs, where the shortest turn is 1
};

void lane_layout_make(const struct finding *finding, struct lane_layout *layout);
void lane_layout_free(struct lane_layout *layout);
