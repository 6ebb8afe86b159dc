// Line coverage of binaries as they are: traces say which instructions ran, and DWARF which lines they are.
//
// A coverage is a JSON object. Each source file has a string with a mark for each of its lines, from the
// first.
#pragma once

#include "exec/target.h"
#include "symbols/symbols.h"

// Where two marks meet, the greater holds.
enum { LINE_WITHOUT_CODE = '.', LINE_MISSED = '0', LINE_HIT = '1' };

struct executed_binary;

// The instructions that ran in the target's own binaries. All zeros is empty.
struct executed {
    VEC(struct executed_binary *) binaries;
    size_t count; // of distinct instructions
};

// Notes one instruction of a run made with `explain`. Returns whether it is in the target's own code: the
// focus, or without one the program, or the extensions that did not come with the interpreter.
bool executed_add(struct executed *executed, const struct target *target, const struct channel *channel,
                  const struct instruction *instruction);
// A new coverage, with paths under `root` made relative. Adds a sentence to `notes` for each binary that has
// no line table.
json_t *executed_lines(struct executed *executed, struct symbols *symbols, const char *root, json_t *notes);
void executed_free(struct executed *executed);

void lines_join(json_t *coverage, const json_t *other);
// A new array of {"file", "hit", "lines"}, by name.
json_t *lines_summary(const json_t *coverage);
// In LCOV's tracefile format. The caller frees it.
char *lines_lcov(const json_t *coverage);
