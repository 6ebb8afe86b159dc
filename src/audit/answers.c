#include "audit/answers.h"

#include "audit/program.h"
#include "util/text.h"

#include <string.h>

static struct words lines_of(const char *answer) {
    struct words lines = {0};
    for (const char *end; (end = strchr(answer, '\n')); answer = end + 1)
        VEC_PUSH(&lines, text_format("%.*s", (int)(end - answer), answer));
    return lines;
}

static void ignore_line(struct serial_answers *answers, size_t line) {
    VEC_EACH (order, &answers->orders)
        if (line < order->count) {
            free(order->items[line]);
            order->items[line] = NULL;
        }
}

void serial_answers_add(struct serial_answers *answers, size_t order, const char *answer) {
    if (order == answers->orders.count)
        VEC_PUSH(&answers->orders, lines_of(answer));
    struct words lines = lines_of(answer);
    const struct words *known = &answers->orders.items[order], *first = answers->orders.items;
    for (size_t i = 0; i < known->count; i++)
        if (i >= lines.count || !text_equals(known->items[i], lines.items[i]) ||
            text_equals(lines.items[i], ONE_OBJECT) || (i < first->count && !first->items[i]))
            ignore_line(answers, i);
    words_free(&lines);
}

bool serial_answers_allow(const struct serial_answers *answers, const char *answer) {
    struct words lines = lines_of(answer);
    bool is_allowed = false;
    VEC_EACH (order, &answers->orders) {
        bool is_equal = true;
        for (size_t i = 0; i < order->count && i < lines.count; i++)
            is_equal &= !order->items[i] || text_equals(order->items[i], lines.items[i]);
        is_allowed |= is_equal;
    }
    words_free(&lines);
    return is_allowed;
}

char *serial_answers_as_python(const struct serial_answers *answers) {
    char *text = xstrdup("");
    VEC_EACH (order, &answers->orders) {
        text_append(&text, "    [");
        VEC_EACH (line, order) {
            json_t *string = json_text(*line); // A string of JSON is one of Python too.
            char *literal = *line ? json_dumps(string, JSON_ENCODE_ANY) : xstrdup("None");
            text_append(&text, "%s%s", line == order->items ? "" : ", ", literal);
            free(literal);
            json_decref(string);
        }
        text_append(&text, "],\n");
    }
    return text;
}

void serial_answers_free(struct serial_answers *answers) {
    VEC_EACH (order, &answers->orders)
        words_free(order);
    VEC_FREE(&answers->orders);
}
