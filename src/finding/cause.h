// What a finding's bug is, beside the signature that says how it showed. One bug may show in many ways, and
// two bugs in the same way.
#pragma once

#include "finding/finding.h"
#include "finding/outcome.h"

// The text of the line that failed, if it is the code under test's; or NULL. The caller frees it.
char *cause_statement(const struct driver *driver, const struct crash_report *report);

// Whether the choice acted inside a native call from the Python line on which that thread then failed.
bool cause_interrupts_failure(const struct finding *finding, const struct made_choice *choice);

// The two halves of a race. All is borrowed, and `other` may be NULL.
struct race {
    const struct made_choice *pause;
    const struct thread_stacks *other;
    const struct stack *rivals; // See finding/rivals.h.
};
// Sets the finding's cause. `race` is NULL if no thread had to be stopped.
void cause_find(struct finding *finding, const struct race *race, const struct driver *driver);

// Whether they are one bug. A finding that release 0.1.0 stored has no cause, and is known by its signature.
bool same_cause(const struct finding *first, const struct finding *second);
// Has `finding` list another of its cause among its forms. Returns whether that was new to it.
bool cause_add_form(struct finding *finding, const struct finding *form);
// One of the same cause, or NULL.
struct finding *findings_with_cause(const struct findings *findings, const struct finding *finding);
// The text that tells a finding from others in records and lists. Borrowed.
const char *finding_key(const struct finding *finding);
