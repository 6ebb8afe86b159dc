#include "report/html/lane_layout.h"

#include "util/counter.h"

#include <math.h>

enum { MOST_TURNS = 28, SMALLEST_GAP = 3 };

static const double GAP_UNITS = 3, MARK_UNITS = 2;

static int compare_marks(const void *first_mark, const void *second_mark) {
    const struct lane_mark *first = first_mark, *second = second_mark;
    if (first->turn != second->turn)
        return first->turn < second->turn ? -1 : 1;
    return first->is_switch - second->is_switch; // A switch ends its turn.
}

// Insertion keeps marks of one turn in order; qsort need not.
static void insert_mark(struct lane_layout *layout, struct lane_mark mark) {
    size_t at = layout->mark_count++;
    for (; at && compare_marks(&layout->marks[at - 1], &mark) >= 0; at--)
        layout->marks[at] = layout->marks[at - 1];
    layout->marks[at] = mark;
}

// Goes back from the failure.
static void choose_marks(const struct finding *finding, bool switches, struct lane_layout *layout) {
    for (size_t turn = finding->timeline.count; turn--;) {
        const struct turn *made_in = &finding->timeline.items[turn];
        for (size_t at = made_in->choices.count; at--;) {
            size_t index = (size_t)made_in->choices.items[at];
            const struct made_choice *choice =
                index < finding->choices.count ? &finding->choices.items[index] : NULL;
            if (!choice || (choice->lever == LEVER_SCHEDULE) != switches)
                continue;
            if (layout->mark_count < MOST_MARKS)
                insert_mark(layout, (struct lane_mark){choice, turn, switches});
            else
                layout->choices_unmarked++;
        }
    }
}

// NULL past the end.
static const struct turn *turn_at(const struct finding *finding, size_t index) {
    return index < finding->timeline.count ? &finding->timeline.items[index] : NULL;
}

// Flags for the turns to draw, which the caller frees. They grow outwards from the ends and the marks.
static bool *choose_turns(const struct finding *finding, const struct lane_layout *layout) {
    size_t count = finding->timeline.count, anchors[MOST_MARKS + 3] = {count - 1, 0}, anchor_count = 2;
    for (size_t index = layout->mark_count; index--;)
        anchors[anchor_count++] = layout->marks[index].turn;
    for (size_t turn = count; turn--;)
        if (finding->timeline.items[turn].end == TURN_FAILURE) {
            anchors[anchor_count++] = turn;
            break;
        }
    bool *shown = xalloc(count);
    size_t chosen = 0;
    for (size_t distance = 0; distance < MOST_TURNS; distance++)
        for (size_t side = 0; side < anchor_count * 2 && chosen < MOST_TURNS; side++) {
            size_t turn = side % 2 ? anchors[side / 2] - distance : anchors[side / 2] + distance;
            if (turn < count && !shown[turn]) {
                shown[turn] = true;
                chosen++;
            }
        }
    return shown;
}

static void make_columns(const struct finding *finding, struct lane_layout *layout) {
    size_t count = finding->timeline.count;
    bool *shown = choose_turns(finding, layout);
    for (size_t turn = 0; turn < count;) {
        size_t hidden = 0;
        while (turn + hidden < count && !shown[turn + hidden])
            hidden++;
        bool gap = hidden >= SMALLEST_GAP;
        VEC_PUSH(&layout->columns, (struct column){.turn = gap ? NULL : turn_at(finding, turn),
                                                   .index = turn,
                                                   .skipped = gap ? hidden : 0});
        turn += gap ? hidden : 1;
    }
    free(shown);
}

static size_t lane_of(const struct lane_layout *layout, long thread) {
    size_t lane = 0;
    while (lane < layout->lanes && layout->threads[lane] != thread)
        lane++;
    return lane;
}

static void offer_lane(struct lane_layout *layout, const struct turn *turn) {
    long thread = turn ? turn->thread : -1;
    if (!turn || layout->lanes == MOST_LANES || lane_of(layout, thread) < layout->lanes)
        return;
    size_t at = layout->lanes++;
    for (; at && layout->threads[at - 1] > thread; at--)
        layout->threads[at] = layout->threads[at - 1];
    layout->threads[at] = thread;
}

static void assign_lanes(const struct finding *finding, struct lane_layout *layout) {
    size_t count = finding->timeline.count;
    offer_lane(layout, turn_at(finding, count - 1));
    for (size_t after = 0; after < 2; after++) // The thread that a choice acts on, then the one that follows.
        for (size_t index = layout->mark_count; index--;)
            offer_lane(layout, turn_at(finding, layout->marks[index].turn + after));
    for (size_t index = layout->columns.count; index--;)
        offer_lane(layout, layout->columns.items[index].turn);
    VEC_EACH (column, &layout->columns)
        column->lane = lane_of(layout, column->turn ? column->turn->thread : -1);

    struct counter sharing = {0};
    for (size_t turn = 0; turn < count; turn++) {
        long thread = finding->timeline.items[turn].thread;
        if (lane_of(layout, thread) == layout->lanes)
            layout->threads_sharing += !counter_add(&sharing, (uint64_t)thread);
    }
    counter_free(&sharing);
}

// Steps range from one to millions, so a turn's width follows their logarithm.
static void size_columns(struct lane_layout *layout) {
    VEC_EACH (column, &layout->columns) {
        double steps = fmin(fmax(column->turn ? (double)column->turn->steps : 1, 1), 1e9);
        column->width = column->turn ? 1 + log10(steps) / 2 : GAP_UNITS;
        for (size_t index = 0; index < layout->mark_count; index++)
            column->width += layout->marks[index].turn == column->index ? MARK_UNITS : 0;
        column->left = layout->units;
        layout->units += column->width;
    }
    VEC_EACH (column, &layout->columns) {
        column->left *= 100 / layout->units;
        column->width *= 100 / layout->units;
    }
}

void lane_layout_make(const struct finding *finding, struct lane_layout *layout) {
    *layout = (struct lane_layout){0};
    if (!finding->timeline.count)
        return;
    // Faults are rarer than switches, and say more.
    choose_marks(finding, false, layout);
    choose_marks(finding, true, layout);
    make_columns(finding, layout);
    assign_lanes(finding, layout);
    size_columns(layout);
}

void lane_layout_free(struct lane_layout *layout) {
    VEC_FREE(&layout->columns);
}
