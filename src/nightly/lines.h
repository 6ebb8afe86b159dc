// Line coverage of binaries as they are: traces say which instructions ran, and DWARF which lines they are.
#pragma once

#include "nightly/records.h"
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
// Adds its lines, with paths under `root` made relative, and a note for each binary that has no line table.
void executed_lines(struct executed *executed, struct symbols *symbols, const char *root,
                    struct survey_record *survey);
void executed_free(struct executed *executed);

void lines_join(struct line_marks *lines, const struct line_marks *other);
void lines_free(struct line_marks *lines);
// Counts each file's lines. The caller frees the result.
struct line_coverage lines_count(const struct line_marks *lines);
// In LCOV's tracefile format. The caller frees it.
char *lines_lcov(const struct line_marks *lines);
