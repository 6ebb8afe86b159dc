#include "report/html/lane_layout.h"

#include "util/json.h"
#include "util/text.h"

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
static void choose_marks(const json_t *finding, bool switches, struct lane_layout *layout) {
    const json_t *timeline = json_object_get(finding, "timeline"),
                 *choices = json_object_get(finding, "choices");
    for (size_t turn = json_array_size(timeline); turn--;) {
        const json_t *indexes = json_object_get(json_array_get(timeline, turn), "choices");
        for (size_t at = json_array_size(indexes); at--;) {
            const json_t *index = json_array_get(indexes, at);
            const json_t *choice = json_array_get(choices, (size_t)json_integer_value(index));
            if (!json_is_integer(index) || !json_is_object(choice) ||
                text_equals(json_get_text(choice, "lever", NULL), "schedule") != switches)
                continue;
            if (layout->mark_count < MOST_MARKS)
                insert_mark(layout, (struct lane_mark){choice, turn, switches});
            else
                layout->choices_unmarked++;
        }
    }
}

// Flags for the turns to draw, which the caller frees. They grow outwards from the ends and the marks.
static bool *choose_turns(const json_t *timeline, const struct lane_layout *layout) {
    size_t count = json_array_size(timeline), anchors[MOST_MARKS + 3] = {count - 1, 0}, anchor_count = 2;
    for (size_t index = layout->mark_count; index--;)
        anchors[anchor_count++] = layout->marks[index].turn;
    for (size_t turn = count; turn--;)
        if (text_equals(json_get_text(json_array_get(timeline, turn), "ends", NULL), "failure")) {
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

static void make_columns(const json_t *timeline, struct lane_layout *layout) {
    size_t count = json_array_size(timeline);
    bool *shown = choose_turns(timeline, layout);
    for (size_t turn = 0; turn < count;) {
        size_t hidden = 0;
        while (turn + hidden < count && !shown[turn + hidden])
            hidden++;
        bool gap = hidden >= SMALLEST_GAP;
        VEC_PUSH(&layout->columns, (struct column){.turn = gap ? NULL : json_array_get(timeline, turn),
                                                   .index = turn,
                                                   .skipped = gap ? hidden : 0});
        turn += gap ? hidden : 1;
    }
    free(shown);
}

static size_t lane_of(const struct lane_layout *layout, json_int_t thread) {
    size_t lane = 0;
    while (lane < layout->lanes && layout->threads[lane] != thread)
        lane++;
    return lane;
}

static void offer_lane(struct lane_layout *layout, const json_t *turn) {
    json_int_t thread = json_get_integer(turn, "thread", -1);
    if (!turn || layout->lanes == MOST_LANES || lane_of(layout, thread) < layout->lanes)
        return;
    size_t at = layout->lanes++;
    for (; at && layout->threads[at - 1] > thread; at--)
        layout->threads[at] = layout->threads[at - 1];
    layout->threads[at] = thread;
}

static void assign_lanes(const json_t *timeline, struct lane_layout *layout) {
    size_t count = json_array_size(timeline);
    offer_lane(layout, json_array_get(timeline, count - 1));
    for (size_t after = 0; after < 2; after++) // The thread that a choice acts on, then the one that follows.
        for (size_t index = layout->mark_count; index--;)
            offer_lane(layout, json_array_get(timeline, layout->marks[index].turn + after));
    for (size_t index = layout->columns.count; index--;)
        offer_lane(layout, layout->columns.items[index].turn);
    VEC_EACH (column, &layout->columns)
        column->lane = lane_of(layout, json_get_integer(column->turn, "thread", -1));

    json_t *sharing = json_object();
    for (size_t turn = 0; turn < count; turn++) {
        json_int_t thread = json_get_integer(json_array_get(timeline, turn), "thread", -1);
        char key[24];
        snprintf(key, sizeof key, "%lld", thread);
        if (lane_of(layout, thread) == layout->lanes)
            json_object_set_new(sharing, key, json_true());
    }
    layout->threads_sharing = json_object_size(sharing);
    json_decref(sharing);
}

// Steps range from one to millions, so a turn's width follows their logarithm.
static void size_columns(struct lane_layout *layout) {
    VEC_EACH (column, &layout->columns) {
        double steps = fmin(fmax(json_get_number(column->turn, "steps", 1), 1), 1e9);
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

void lane_layout_make(const json_t *finding, struct lane_layout *layout) {
    *layout = (struct lane_layout){0};
    const json_t *timeline = json_object_get(finding, "timeline");
    if (!json_array_size(timeline))
        return;
    // Faults are rarer than switches, and say more.
    choose_marks(finding, false, layout);
    choose_marks(finding, true, layout);
    make_columns(timeline, layout);
    assign_lanes(timeline, layout);
    size_columns(layout);
}

void lane_layout_free(struct lane_layout *layout) {
    VEC_FREE(&layout->columns);
}
