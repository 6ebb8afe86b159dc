#include "triage/read/resolve.h"

#include "triage/read/infer.h"
#include "util/files.h"
#include "util/random.h"
#include "util/scan.h"
#include "util/text.h"

#include <sys/stat.h>

// Takes over the note.
static void add_note(struct crash_report *report, char *note) {
    VEC_EACH (known, &report->notes) {
        if (text_equals(*known, note)) {
            free(note);
            return;
        }
    }
    VEC_PUSH(&report->notes, note);
}

static const char *given_for(const struct resolver *resolver, const char *module) {
    const char *chosen = NULL;
    char *wanted = module_short_name(module);
    for (size_t i = 0; i < resolver->given_count; i++) {
        char *name = module_short_name(resolver->given[i]);
        if (text_equals(path_name(resolver->given[i]), path_name(module)) ||
            (!chosen && text_equals(name, wanted)))
            chosen = resolver->given[i];
        free(name);
    }
    free(wanted);
    return chosen;
}

// The file to look the frame up in, or NULL. Another build would give names and lines that look right and are
// wrong, so the file at the report's own path is used only if nothing speaks against it.
static const char *binary_for(struct resolver *resolver, const struct frame *frame,
                              struct crash_report *report) {
    const char *given = given_for(resolver, frame->module), *path = given ? given : frame->module;
    struct stat status;
    // Every machine has files at the system's paths, and rarely the same ones.
    if ((!given && !frame->build_id && name_in(path, "/usr/* /lib* /bin/* /opt/conda/*")) ||
        stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (!resolver->symbols)
        resolver->symbols = symbols_create();
    if (frame->build_id && frame->build_id != hash_text(symbols_build_id(resolver->symbols, path))) {
        add_note(report, text_format("%s is not the build that crashed, so it was not used", path));
        return NULL;
    }
    if (!given && !frame->build_id && resolver->report_time && status.st_mtime > resolver->report_time) {
        add_note(
            report,
            text_format("%s is newer than the report; if it is the same build, give it with --binary", path));
        return NULL;
    }
    return path;
}

// Appends the frames that this one stands for, if the binary says more than the report did.
static bool look_up(struct resolver *resolver, const struct frame *frame, bool is_return_address,
                    struct crash_report *report, struct stack *resolved) {
    bool is_wanted =
        frame->module && !frame->line && (frame->offset || frame->symbol_offset) && frame_matters(frame);
    const char *path = is_wanted ? binary_for(resolver, frame, report) : NULL;
    uint64_t start = path && !frame->offset ? symbols_start_of(resolver->symbols, path, frame->function) : 0;
    if (!path || (!frame->offset && !start))
        return false;
    struct stack found = {0};
    uint64_t offset = start ? start + frame->symbol_offset : frame->offset;
    symbols_resolve(resolver->symbols, path, offset - is_return_address, &found);
    const struct frame *outermost = &found.items[found.count - 1];
    if (!outermost->function || (frame->function && !outermost->line)) {
        stack_free(&found);
        return false;
    }
    VEC_EACH (each, &found) {
        each->offset = offset;
        VEC_PUSH(resolved, *each);
    }
    VEC_FREE(&found);
    add_note(report, text_format("frames were looked up in %s%s", path,
                                 frame->build_id ? "" : "; the report has no build ID to check it by"));
    return true;
}

static void complete_stack(struct resolver *resolver, struct stack *stack, struct crash_report *report) {
    // A return address is just past its call, maybe on the next line. The sanitizers step back by themselves.
    bool has_return_addresses = !text_ends_with(report->format, "Sanitizer"), is_interrupted = true;
    struct stack resolved = {0};
    VEC_EACH (frame, stack) {
        bool is_return_address = has_return_addresses && !is_interrupted;
        is_interrupted = frame_could_be_signal(frame);
        if (look_up(resolver, frame, is_return_address, report, &resolved))
            frame_free(frame);
        else
            VEC_PUSH(&resolved, *frame);
    }
    VEC_FREE(stack);
    *stack = resolved;
}

void resolver_complete(struct resolver *resolver, struct crash_report *report) {
    struct stack *stacks[] = {&report->native, &report->other, &report->freed, &report->allocated};
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        complete_stack(resolver, stacks[i], report);
}

void resolver_free(struct resolver *resolver) {
    symbols_free(resolver->symbols);
    resolver->symbols = NULL;
}
