#include "triage/triage.h"
#include "util/text.h"

void crash_report_free(struct crash_report *report) {
    free(report->kind);
    free(report->message);
    stack_free(&report->native);
    stack_free(&report->python);
    stack_free(&report->allocated);
    stack_free(&report->freed);
    stack_free(&report->other);
    VEC_EACH (name, &report->mentioned)
        free(*name);
    VEC_FREE(&report->mentioned);
    VEC_EACH (version, &report->versions) {
        free(version->name);
        free(version->number);
    }
    VEC_FREE(&report->versions);
    VEC_FREE(&report->symptoms);
    VEC_FREE(&report->topics);
    *report = (struct crash_report){0};
}

void crash_reports_free(struct crash_reports *reports) {
    VEC_EACH (report, reports)
        crash_report_free(report);
    VEC_FREE(reports);
    reports->dropped = 0;
}

const struct stack *crash_report_stack(const struct crash_report *report) {
    const struct stack *native = &report->native;
    if (!report->python.count || report->python_bystander)
        return native;
    return native->count && frame_matters(&native->items[stack_first_that_matters(native)]) ? native
                                                                                            : &report->python;
}

bool crash_report_has_trace(const struct crash_report *report) {
    return (report->native.count && !report->from_message) || report->python.count;
}

char *crash_report_signature(const struct crash_report *report) {
    const struct stack *stack = crash_report_stack(report);
    if (!stack->count && report->mentioned.count)
        return text_format("%s near %s", report->kind, report->mentioned.items[0]);
    return signature_of(report->kind, stack);
}
