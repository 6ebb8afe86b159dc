// A stack as a reader should see it: call machinery hidden, recursion folded, and a long tail cut.
#pragma once

#include "report/terminal.h"
#include "symbols/stack.h"

struct stack_row {
    const struct frame *frame; // NULL in a row that only has a note
    char *note;                // "4 frames hidden", or NULL
    bool repeats;              // part of a folded recursion
    bool heading;              // The note opens a folded recursion.
    bool minor;                // call machinery or a wrapper
};

struct stack_view {
    struct stack stack; // borrowed
    VEC(struct stack_row) rows;
};

void stack_view_make(const struct stack *stack, enum report_detail detail, struct stack_view *view);
void stack_view_free(struct stack_view *view);

// Both give one printable line, which the caller frees.
// The function, or failing that "libfoo.so+0x1a2b".
char *frame_label(const struct frame *frame);
// "cache.c:88", or failing that the module and offset; may be empty.
char *frame_place(const struct frame *frame, bool whole_path);
