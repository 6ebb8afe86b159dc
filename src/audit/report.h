// An audit's verdicts, for people and for programs.
#pragma once

#include "audit/audit.h"

#include <stdio.h>

enum { AUDIT_FORMAT = 1 };

// In report.c.
// What `jostle audit --json` prints, as a new reference.
json_t *audit_to_json(const struct audit_summary *summary);
bool audit_write_json(const struct audit_summary *summary, const char *path, struct error *error);
// audit.json and audit.html in the audit's folder, and campaign.json in `out`.
bool audit_write_reports(const struct audit_summary *summary, const char *out, struct error *error);
// "separate objects"
const char *sharing_text(enum sharing_kind sharing);
// The caller frees these. "Cache.put with Cache.keys, on one object that is changed"
char *audit_finding_text(const struct audit_finding *finding);
// "crashes", or "nothing seen in 40 schedules"
char *verdict_text(const struct verdict_cell *cell);
// The same, or "never called"; and why not, or what was seen.
char *callable_verdict_text(const struct callable *callable);
const char *callable_detail(const struct audit_summary *summary, const struct callable *callable);
// "38 of 41 native callables (93%), and 52% of the native code"
char *audit_reach_text(const struct audit_summary *summary);
// Whether reports show it. Python code is of interest only if it reached native code.
bool callable_is_shown(const struct callable *callable);

// In report_terminal.c.
void audit_print_finding(FILE *out, const struct audit_finding *finding);
void audit_print_summary(FILE *out, const struct audit_summary *summary);

// In report_html.c.
void audit_write_html(FILE *out, const struct audit_summary *summary);
