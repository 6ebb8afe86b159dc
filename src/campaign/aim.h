// Pointing the search at the functions of a crash report.
#pragma once

#include "exec/target.h"
#include "symbols/symbols.h"
#include "triage/triage.h"

// The names to aim at. It owns them.
struct aim_list {
    struct words native, python;
};

void aim_add_stacks(struct aim_list *list, const struct stack *native, const struct stack *python);
void aim_add_report(struct aim_list *list, const struct crash_report *report);
void aim_list_free(struct aim_list *list);
// Finds the functions in the binaries that this run had loaded. Returns how many names there was no room for.
size_t aim_resolve(const struct aim_list *list, const struct channel *channel, struct symbols *symbols,
                   struct aims *aims);
