#include "triage/crash/report.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

void crash_report_set_kind(struct crash_report *report, enum kind kind) {
    crash_report_name_kind(report, kind ? kind_name(kind) : NULL);
}

void crash_report_name_kind(struct crash_report *report, const char *name) {
    char *copy = xstrdup(name);
    free(report->kind);
    report->kind = copy;
    report->kind_id = kind_named(copy);
}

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
    VEC_EACH (note, &report->notes)
        free(*note);
    VEC_FREE(&report->notes);
    VEC_EACH (version, &report->versions) {
        free(version->name);
        free(version->number);
    }
    VEC_FREE(&report->versions);
    VEC_FREE(&report->symptoms);
    *report = (struct crash_report){0};
}

void crash_reports_free(struct crash_reports *reports) {
    VEC_EACH (report, reports)
        crash_report_free(report);
    VEC_FREE(reports);
    reports->losses = (struct losses){0};
}

// False when the stack shows only the interpreter at work, stripped or in its loop, as any Python code would.
static bool tells_more_than_python(const struct stack *native) {
    const struct frame *frames[3];
    size_t count = stack_telling_frames(native, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = frames[i];
        bool stripped =
            !frame->function && frame->module && name_in(path_name(frame->module), "python* libpython*");
        if (frame_matters(frame) && !frame_is_call_machinery(frame) && !stripped)
            return true;
    }
    return false;
}

const struct stack *crash_report_stack(const struct crash_report *report) {
    bool native = !report->python.count || report->from_message || report->python_bystander ||
                  tells_more_than_python(&report->native);
    return native ? &report->native : &report->python;
}

bool crash_report_has_trace(const struct crash_report *report) {
    return (report->native.count && !report->from_message) || report->python.count;
}

bool crash_report_has_telling_frame(const struct crash_report *report) {
    const struct frame *first;
    return stack_telling_frames(crash_report_stack(report), &first, 1) && frame_matters(first);
}

char *crash_report_signature(const struct crash_report *report) {
    const struct stack *stack = crash_report_stack(report);
    if (!stack->count && report->mentioned.count)
        return text_format("%s near %s", report->kind, report->mentioned.items[0]);
    // Any bug can end in strlen. Only a run's own failure, whose stack is whole, is named by such a frame.
    return signature_of(report->kind,
                        report->format && !crash_report_has_telling_frame(report) ? NULL : stack);
}
