#include "report/tested.h"

#include "report/wording.h"
#include "util/text.h"

enum { BRIEF_LOSSES = 2, BRIEF_NAMES = 6, BRIEF_CONFLICTS = 3 };

// Takes `text`.
static void add_row(struct tested_rows *rows, const char *label, char *text) {
    VEC_PUSH(rows, (struct tested_row){label, text});
}

static void add_interpreter(struct tested_rows *rows, const struct tested *tested) {
    if (tested->gil_enabled_by)
        add_row(rows, "warning",
                text_format("importing %s turned the GIL back on, so this was no free-threaded test; "
                            "to keep it off, set PYTHON_GIL=0",
                            tested->gil_enabled_by));
    if (tested->python)
        add_row(rows, "python",
                text_format("%s%s, GIL %s (%s)", tested->python,
                            tested->is_free_threaded ? " free-threaded" : "",
                            tested->gil == MAYBE_FALSE ? "off" : "on", or_empty(tested->executable)));
}

static char *list_names(const struct words *names, bool is_brief) {
    size_t shown = is_brief && names->count > BRIEF_NAMES + 1 ? BRIEF_NAMES : names->count;
    char *text = xstrdup(names->count ? "" : "none");
    for (size_t i = 0; i < shown; i++)
        text_append(&text, "%s%s", i ? ", " : "", names->items[i]);
    if (shown < names->count)
        text_append(&text, " and %zu more", names->count - shown);
    return text;
}

static void add_code(struct tested_rows *rows, const struct tested *tested, bool is_brief) {
    const struct words *conflicts = &tested->unlocked_conflicts;
    if (tested->functions.ran.count) {
        add_row(rows, "ran", list_names(&tested->functions.ran, is_brief));
        add_row(rows, "in threads", list_names(&tested->functions.concurrent, is_brief));
    }
    size_t shown = is_brief && conflicts->count > BRIEF_CONFLICTS + 1 ? BRIEF_CONFLICTS : conflicts->count;
    for (size_t i = 0; i < shown; i++)
        add_row(rows, "no lock", xstrdup(conflicts->items[i]));
    if (shown < conflicts->count)
        add_row(rows, "no lock",
                text_format("%zu more pairs, which campaign.json lists", conflicts->count - shown));
}

static void add_losses(struct tested_rows *rows, const struct losses *losses, bool is_brief) {
    size_t count = 0;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        count += losses->of[limit] > 0;
    char *names = NULL;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        struct short_text lost = count_text((long)losses->of[limit], "");
        if (!losses->of[limit])
            continue;
        if (is_brief && count > BRIEF_LOSSES)
            text_append(&names, "%s%s %s", names ? ", " : "", limit_rows[limit].name, lost.text);
        else
            VEC_PUSH(rows, (struct tested_row){"limit", text_format("%s: %s %s", limit_rows[limit].name,
                                                                    lost.text, limit_rows[limit].loss)});
    }
    if (names) {
        text_append(&names, " (campaign.json says what each dropped)");
        VEC_PUSH(rows, (struct tested_row){"limits", names});
    }
}

struct tested_rows tested_rows_make(const struct tested *tested, bool is_brief) {
    struct tested_rows rows = {0};
    add_interpreter(&rows, tested);
    if (tested->nothing && !is_brief)
        add_row(&rows, "not tested", xstrdup(tested->nothing));
    add_code(&rows, tested, is_brief);
    if (tested->leads.tried || tested->leads.left)
        add_row(&rows, "leads",
                text_format("%s tried, %s left", count_text(tested->leads.tried, "").text,
                            count_text(tested->leads.left, "").text));
    add_losses(&rows, &tested->losses, is_brief);
    return rows;
}

void tested_rows_free(struct tested_rows *rows) {
    VEC_EACH (row, rows)
        free(row->text);
    VEC_FREE(rows);
}

const char *why_untested(const struct campaign_record *campaign) {
    return campaign->runs ? campaign->tested.nothing : "the campaign made no runs";
}

void report_row(FILE *out, const char *label, const char *text) {
    fprintf(out, "  %-10s ", label);
    text_print_inert(out, text);
    fputc('\n', out);
}

void report_tested(FILE *out, const struct tested *tested, bool has_finding) {
    struct tested_rows rows = {0};
    if (has_finding)
        add_interpreter(&rows, tested);
    else
        rows = tested_rows_make(tested, true);
    VEC_EACH (row, &rows)
        report_row(out, row->label, row->text);
    tested_rows_free(&rows);
}
