// The `jostle run` command that a report suggests. Every word that came from the report is quoted.
#include "triage/advice.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

static void append_word(char **command, const char *word) {
    char *quoted = text_shell_word(word);
    text_append(command, " %s", quoted);
    free(quoted);
}

// The extension module that the telling frames are in, or NULL.
static char *focus_of(const struct crash_report *report) {
    const struct frame *frames[8];
    size_t count = stack_telling_frames(&report->native, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        const char *name = frames[i]->module ? path_name(frames[i]->module) : NULL;
        if (name && name_in(name, "*.cpython-* *.abi3.so") && is_word(*name))
            return text_between(name, strchr(name, '.'));
    }
    return NULL;
}

static bool is_users_file(const struct frame *frame) {
    return text_ends_with(frame->file, ".py") && frame_matters(frame) && !frame_is_call_machinery(frame) &&
           !name_in(frame->file, "*-packages/* */lib/python* */Lib/* *:/* -*");
}

// The test that was running, or else the script.
static char *target_of(const struct crash_report *report) {
    const struct frame *script = NULL;
    VEC_EACH (frame, &report->python) {
        if (is_users_file(frame) && text_starts_with(frame->function, "test"))
            return text_format("%s:%s", frame->file, frame->function);
        if (is_users_file(frame) && text_equals(frame->function, "<module>"))
            script = frame;
    }
    return xstrdup(script ? script->file : "YOUR_SCRIPT.py");
}

char *advice_command(const struct crash_report *report, const struct advice *advice, const char *path) {
    char *command = xstrdup("jostle run --match"), *focus = focus_of(report), *target = target_of(report);
    append_word(&command, path);
    for (size_t i = 0; i < advice->count; i++)
        text_append(&command, "%s%s", i ? "," : " --faults ", lever_name(advice->levers[i].lever));
    if (text_equals(report->format, "ThreadSanitizer") || report->kind_id == KIND_DATA_RACE)
        text_append(&command, " --sanitizer thread");
    else if (name_in(report->format, "AddressSanitizer LeakSanitizer") &&
             report->kind_id != KIND_STACK_OVERFLOW)
        text_append(&command, " --sanitizer address");
    if (focus) {
        text_append(&command, " --focus");
        append_word(&command, focus);
    }
    append_word(&command, target);
    free(focus);
    free(target);
    return command;
}
