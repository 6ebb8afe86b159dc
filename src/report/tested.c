#include "report/tested.h"

#include "report/wording.h"
#include "util/text.h"

enum { BRIEF_LOSSES = 2 };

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
    add_losses(&rows, &tested->losses, is_brief);
    return rows;
}

void tested_rows_free(struct tested_rows *rows) {
    VEC_EACH (row, rows)
        free(row->text);
    VEC_FREE(rows);
}

void report_row(FILE *out, const char *label, const char *text) {
    fprintf(out, "  %-10s ", label);
    text_print_inert(out, text);
    fputc('\n', out);
}

void report_tested(FILE *out, const struct tested *tested) {
    struct tested_rows rows = tested_rows_make(tested, true);
    VEC_EACH (row, &rows)
        report_row(out, row->label, row->text);
    tested_rows_free(&rows);
}
