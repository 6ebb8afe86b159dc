// Prints docs/tables.md from the rows in src/model. `scripts/lint --fix` stores the page, and a test compares
// it.
#include "model/judge.h"
#include "model/kinds.h"
#include "model/levers.h"
#include "model/limits.h"

#include <stdio.h>

static void print_levers(void) {
    puts("\n## Levers\n\n| lever | the choice | by default | may explain |\n|---|---|---|---|");
    for (const struct lever_row *row = lever_rows; row < lever_rows + LEVER_COUNT; row++)
        printf("| `%s` | %s | %s | %s |\n", row->name, row->help,
               row->properties & LEVER_ONLY_WHEN_NAMED ? "off" : "on",
               row->properties & LEVER_EXPLAINS_HANGS        ? "exceptions, hangs"
               : row->properties & LEVER_EXPLAINS_EXCEPTIONS ? "exceptions"
                                                             : "");
}

static void print_choices(void) {
    puts("\n## Choices\n\n| number | choice | effect | `value` counts modulo |\n|---|---|---|---|");
    for (int number = 1; number < CHOICE_KIND_COUNT; number++) {
        const struct choice_row *row = &choice_rows[number];
        if (row->name)
            printf("| %d | `%s` | %s | %.0d |\n", number, row->name, row->help, row->values);
    }
}

static void print_kinds(void) {
    puts("\n## Kinds of finding\n\nA sanitizer or a harness may name others.\n\n| kind | meaning "
         "|\n|---|---|");
    for (const struct kind_row *row = kind_rows + KIND_OTHER + 1; row < kind_rows + KIND_COUNT; row++)
        printf("| `%s` | %s |\n", row->name, row->meaning);
}

static void print_rules(void) {
    puts("\n## What is only a note\n\n| rule | the run ... | a finding if `--faults` names |\n|---|---|---|");
    for (const struct rule *rule = judge_rules; rule < judge_rules + judge_rule_count; rule++)
        printf("| `%s` | %s | %s |\n", rule->name, rule->text,
               rule->unless_named ? lever_name((enum lever)__builtin_ctz(rule_levers(rule))) : "");
}

static void print_limits(void) {
    puts("\n## Limits\n\nA summary gives the count of each loss that occurred.\n\n| limit | size | so many "
         "... |\n|---|---|---|");
    for (const struct limit_row *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++)
        printf("| `%s` | %.0d | %s |\n", row->name, row->size, row->loss);
}

int main(void) {
    puts("# Tables\n\n<!-- Written by `scripts/lint --fix` from src/model/*.def. -->");
    print_levers();
    print_choices();
    print_kinds();
    print_rules();
    print_limits();
    return 0;
}
