#include "triage/read/assemble.h"

#include "triage/read/infer.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

#define NO_ROLE MARK_NOTICE
// In lines. A headline reaches this far to its stack, and one frame to the next past gdb's local variables.
enum { HEADLINE_REACH = 60, NUMBERED_REACH = 2000, UNNUMBERED_REACH = 6 };
// A handler's long names wrap over many lines.
enum { HANDLER_REACH = 16 };
// How likely a thread is the one that failed.
enum { SCORE_WAITING = 1, SCORE_RUNNING, SCORE_FAILING, SCORE_NAMED };

static void move_stack(struct stack *to, struct stack *from) {
    stack_free(to);
    *to = *from;
    *from = (struct stack){0};
}

static void reverse(struct stack *stack) {
    for (size_t low = 0, high = stack->count; low + 1 < high; low++, high--) {
        struct frame swapped = stack->items[low];
        stack->items[low] = stack->items[high - 1];
        stack->items[high - 1] = swapped;
    }
}

static void count_loss(struct assembler *self, enum limit limit, size_t count) {
    self->collection->reports.losses.of[limit] += count;
}

static void push_frame(struct assembler *self, struct stack *stack, struct frame *frame) {
    if (stack->count < MAX_REPORT_FRAMES) {
        VEC_PUSH(stack, *frame);
    } else {
        frame_free(frame);
        count_loss(self, LIMIT_REPORT_FRAMES, 1);
    }
}

// For a trace that is printed from its outermost frame: when it is full, that end makes room.
static void push_inner_frame(struct assembler *self, struct stack *stack, struct frame *frame) {
    if (stack->count == MAX_REPORT_FRAMES) {
        frame_free(stack->items);
        memmove(stack->items, stack->items + 1, --stack->count * sizeof *frame);
        count_loss(self, LIMIT_REPORT_FRAMES, 1);
    }
    VEC_PUSH(stack, *frame);
}

static void forget_pc(struct assembler *self) {
    frame_free(&self->pc.frame);
    self->pc = (struct frame_line){0};
    self->pc_line = 0;
}

static void insert_pc(struct assembler *self, struct stack *stack) {
    insert_faulting_frame(stack, self->pc.address ? &self->pc.frame : NULL);
    forget_pc(self);
}

static enum waiting waiting_of(const struct assembler *self) {
    if (self->native_score != SCORE_WAITING)
        return SOME_THREAD_RUNS;
    return self->waits_for_lock || stack_waits_for_thread(&self->report.native) ? THREADS_WAIT_FOR_THREADS
                                                                                : ALL_THREADS_IDLE;
}

static void close_report(struct assembler *self) {
    struct crash_report *report = &self->report;
    if (!self->open)
        return;
    if (self->pc_line && !report->native.count && self->pc_line <= self->last_line + 1 &&
        self->pc_line + 2 >= report->line)
        insert_pc(self, &report->native);
    // Paddle prints the same trace for an ordinary exception.
    if (!report->kind && text_equals(report->format, "Paddle"))
        stack_free(&report->native);
    if (report->kind_id == KIND_PANIC && self->origin.file && !crash_report_has_telling_frame(report))
        stack_free(&report->native); // The line that the message names says more than a stripped trace.
    if (self->resolver)
        resolver_complete(self->resolver, report);
    if (!report->native.count && (self->origin.function || self->origin.file)) {
        VEC_PUSH(&report->native, self->origin);
        report->from_message = true;
    } else {
        frame_free(&self->origin);
    }
    size_t shown = self->native_threads > self->python_threads ? self->native_threads : self->python_threads;
    if (shown > report->threads)
        report->threads = shown;
    infer_kind(report, waiting_of(self));
    report->python_bystander = report->python.count && !self->python_settled &&
                               !kind_in(report->kind_id, KINDS(KIND_TIMEOUT, KIND_DEADLOCK, KIND_UNKNOWN));
    collection_add(self->collection, report, self->last_line);
    *report = (struct crash_report){0};
    self->origin = (struct frame){0};
    self->open = false;
}

static void open_report(struct assembler *self, size_t line) {
    close_report(self);
    self->open = true;
    self->report.line = self->last_line = line;
    self->one_stack = self->python_settled = self->waits_for_lock = false;
    self->unfinished_line = 0;
    self->exactness = MARK_NOTICE;
    self->failing_thread = -1;
    self->native_score = 0;
    self->native_threads = self->python_threads = 0;
}

// Opens a report unless one is under way close above.
static void need_report(struct assembler *self) {
    if (!self->open || self->line - self->last_line > HEADLINE_REACH)
        open_report(self, self->line);
}

static int score_of(const struct assembler *self) {
    if (self->native_role == MARK_FAILING_THREAD ||
        (self->native_role == MARK_THREAD && self->thread == self->failing_thread))
        return SCORE_NAMED;
    if (stack_is_failing(&self->native))
        return SCORE_FAILING + (self->native_role == NO_ROLE);
    // A handler prints only the thread that got the signal, which says nothing of the others.
    if (stack_is_waiting(&self->native) && self->style < STYLE_SELF_PRINTED)
        return SCORE_WAITING;
    return self->native_role == NO_ROLE ? SCORE_NAMED : SCORE_RUNNING;
}

static void end_native_stack(struct assembler *self) {
    struct crash_report *report = &self->report;
    if (!self->native.count)
        return;
    // The name in a line that was cut off may be only the start of one.
    if (self->last_is_bare && self->bare_frames == 1 && self->native.count > 1)
        frame_free(&self->native.items[--self->native.count]);
    if (self->style == STYLE_OUTERMOST_FIRST)
        reverse(&self->native);
    mark_known_reporters(&self->native);
    if (self->pc_line && self->style == STYLE_SELF_PRINTED)
        insert_pc(self, &self->native);
    else if (self->style >= STYLE_SELF_PRINTED)
        mark_reporter_frames(&self->native);
    self->waits_for_lock |= stack_waits_for_lock(&self->native);
    enum marker_type role = self->native_role;
    int score = score_of(self);
    bool longer = stack_starts_with(&self->native, &report->native);
    if (role == MARK_FREED) {
        move_stack(&report->freed, &self->native);
    } else if (role == MARK_ALLOCATED) {
        move_stack(&report->allocated, &self->native);
    } else if (role == MARK_OTHER_ACCESS) {
        move_stack(report->kind_id == KIND_HEAP_USE_AFTER_FREE ? &report->freed : &report->other,
                   &self->native);
    } else if (role != MARK_UNWANTED && !(self->one_stack && report->native.count) &&
               !stack_starts_with(&report->native, &self->native)) {
        // A second trace that is neither a thread of the first nor more of it is another crash.
        if (role == NO_ROLE && !longer && report->native.count > 1 && !self->native_threads)
            open_report(self, self->last_frame_line + 1 - self->native.count);
        // gdb lists the main thread last, and of threads that all wait it says most.
        if (longer || report->native.count <= 1 || score > self->native_score ||
            (score == self->native_score && score == SCORE_WAITING && self->thread == 1)) {
            move_stack(&report->native, &self->native);
            report->depth = self->depth;
            self->native_score = score;
        }
    }
    static const char *const formats[] = {"gdb", "lldb", "Valgrind", "backtrace", "backtrace"};
    if (!report->format || text_equals(report->format, "exit notice"))
        report->format = formats[self->style];
    stack_free(&self->native);
    self->native_role = NO_ROLE;
}

static void end_python_stack(struct assembler *self) {
    // With no thread marked as current, the last one stays: faulthandler lists the main thread last.
    if (self->python.count && !self->python_settled) {
        move_stack(&self->report.python, &self->python);
        self->python_settled = self->python_role != MARK_PYTHON_THREAD;
        if (!self->report.format)
            self->report.format = "faulthandler";
    }
    if (self->python.count || self->report.python.count)
        self->python_role = NO_ROLE;
    stack_free(&self->python);
}

static void end_stacks(struct assembler *self) {
    end_native_stack(self);
    end_python_stack(self);
    self->native_role = self->python_role = NO_ROLE;
}

static void add_python_frame(struct assembler *self, struct frame_line *parsed) {
    bool innermost_first =
        self->python_role == MARK_PYTHON_CURRENT || self->python_role == MARK_PYTHON_THREAD;
    if (parsed->style == STYLE_TRACEBACK && !innermost_first) {
        // An exception is a crash only if its last line says so. Its innermost frames come last.
        push_inner_frame(self, &self->traceback, &parsed->frame);
        self->last_traceback_line = self->line;
        return;
    }
    if (!self->python.count)
        need_report(self);
    push_frame(self, &self->python, &parsed->frame);
    self->last_line = self->line;
}

void assemble_frame(struct assembler *self, struct frame_line *parsed, size_t line) {
    self->line = line;
    if (parsed->style >= STYLE_FAULTHANDLER) {
        add_python_frame(self, parsed);
        return;
    }
    if (parsed->is_pc) {
        end_native_stack(self);
        forget_pc(self);
        self->pc = *parsed;
        self->pc_line = line;
        return;
    }
    if (assemble_dialect(self, line))
        self->dialect_line = line;
    bool counts_down = parsed->style == STYLE_OUTERMOST_FIRST;
    if (counts_down && parsed->number < 0)
        parsed->number = self->last_number;
    bool is_handlers = counts_down || parsed->address || assemble_dialect(self, line);
    size_t reach = parsed->number > 0 ? NUMBERED_REACH : is_handlers ? HANDLER_REACH : UNNUMBERED_REACH;
    bool restarts = counts_down
                        ? parsed->number > self->last_number
                        : parsed->number == 0 || (parsed->number > 0 && parsed->number < self->last_number);
    if (restarts || parsed->style != self->style || line - self->last_frame_line > reach)
        end_native_stack(self);
    if (!self->native.count) {
        // One frame from the middle of a stack is what gdb prints after `up` or `frame`.
        if (parsed->number > 0 && !counts_down && self->open && self->report.native.count &&
            self->native_role == NO_ROLE)
            self->native_role = MARK_UNWANTED;
        end_python_stack(self);
        need_report(self);
        self->depth = self->bare_frames = 0;
        if (line - self->pc_line > HANDLER_REACH)
            forget_pc(self);
    }
    self->bare_frames += self->last_is_bare = parsed->ends_in_name;
    self->depth = parsed->number > 0 && !counts_down ? (size_t)parsed->number + 1 : self->depth + 1;
    self->style = parsed->style;
    self->last_number = parsed->number;
    self->last_frame_line = self->last_line = line;
    // Where the stack shows the faulting instruction too, all that is above it is the handler's.
    if (self->pc_line && parsed->address && parsed->address == self->pc.address) {
        VEC_EACH (frame, &self->native)
            frame->reporter = true;
        forget_pc(self);
    }
    (counts_down ? push_inner_frame : push_frame)(self, &self->native, &parsed->frame);
}

// Whether a headline says more about the report under way, as "Aborted" does after a failed assertion.
static bool continues_report(const struct assembler *self, const struct marker *marker) {
    const struct crash_report *report = &self->report;
    if (!self->open || self->line - self->last_line > HEADLINE_REACH)
        return false;
    if (marker->type == MARK_NOTICE)
        return !report->kind || crash_kinds_agree(report->kind_id, marker->kind_id) ||
               self->line - self->last_line < 4;
    // A failed check prints its trace and aborts, and the handler prints the trace again.
    if (marker->kind_id == KIND_ABORT && report->kind_id == KIND_ASSERTION &&
        self->style == STYLE_SELF_PRINTED && self->line - self->last_line < HANDLER_REACH)
        return true;
    // lldb names the signal again at the failing thread, which may come after others.
    if (text_equals(marker->format, "lldb") && self->native_threads &&
        marker->thread == self->failing_thread && self->native_score < SCORE_NAMED)
        return true;
    // A debugger prints the innermost frame when it stops or loads a core, before it is asked for the rest.
    if (report->python.count || report->native.count > (size_t)!self->one_stack)
        return false;
    if (!report->kind ||
        (marker->type == MARK_SIGNAL && marker->kind_id == KIND_ABORT && self->exactness >= MARK_MESSAGE))
        return true;
    if (marker->type == self->exactness && marker->type >= MARK_MESSAGE)
        return report->kind_id != KIND_PANIC && !text_equals(marker->format, "glog") &&
               text_equals(report->kind, marker_kind_name(marker)) &&
               !self->origin.file == !strstr(marker->message, "AssertFailed");
    return crash_kinds_agree(report->kind_id, marker->kind_id);
}

static void read_address(struct crash_report *report, const char *text) {
    for (const char *at = text; !report->has_address && (at = strcasestr(at, "address"));) {
        at += strlen("address");
        at += strspn(at, " =:");
        report->has_address = take_address(&at, &report->address);
    }
}

static void add_headline(struct assembler *self, struct marker *marker) {
    struct crash_report *report = &self->report;
    bool continues = continues_report(self, marker);
    // That some process was killed explains only a dump that gives no reason of its own.
    if (marker->type == MARK_NOTICE && marker->kind_id == KIND_KILLED && (!continues || report->kind))
        return;
    if (!continues)
        open_report(self, self->line);
    self->one_stack |=
        marker->type == MARK_SIGNAL && report->kind_id == KIND_ASSERTION && report->native.count > 1;
    self->unfinished_line = marker->goes_on ? self->line : 0;
    if (!report->kind || marker->type > self->exactness) {
        crash_report_name_kind(report, marker_kind_name(marker));
        free(report->message);
        report->message =
            text_between(marker->message, marker->message + strnlen(marker->message, MAX_REPORT_MESSAGE));
        count_loss(self, LIMIT_REPORT_MESSAGE, strlen(marker->message) > MAX_REPORT_MESSAGE);
        self->exactness = marker->type;
        if (marker->format && (!report->format || marker->type != MARK_NOTICE))
            report->format = marker->format;
    }
    if (!self->origin.function && !self->origin.file) {
        self->origin = marker->origin;
        marker->origin = (struct frame){0};
    }
    self->one_stack |= marker->one_stack;
    if (marker->thread >= 0)
        self->failing_thread = marker->thread;
    if (text_equals(marker->format, "lldb"))
        self->native_role = MARK_FAILING_THREAD;
    if (marker->thread > 1 && !report->threads)
        report->threads = 2;
    read_address(report, marker->message);
    if ((marker->kind_id == KIND_BAD_ERROR_RETURN ||
         (marker->kind_id == KIND_PANIC && marker->type == MARK_NOTICE)) &&
        self->traceback.count && self->line - self->last_traceback_line < UNNUMBERED_REACH) {
        while (self->traceback.count)
            VEC_PUSH(&report->python, self->traceback.items[--self->traceback.count]);
        self->python_settled = true;
    }
    self->last_line = self->line;
}

// A sanitizer's last line stands in for a first one that was cut off.
static void add_summary(struct assembler *self, struct marker *marker) {
    if (marker->kind_id) {
        need_report(self);
        if (self->report.kind && !crash_kinds_agree(self->report.kind_id, marker->kind_id) &&
            !self->one_stack)
            open_report(self, self->line);
        if (!self->report.kind || (self->exactness == MARK_NOTICE && !self->one_stack)) {
            crash_report_name_kind(&self->report, marker_kind_name(marker));
            self->report.format = marker->format;
        }
        if (marker->origin.function) {
            free(self->origin.function);
            self->origin.function = xstrdup(marker->origin.function);
        }
    }
    close_report(self);
}

static void add_section(struct assembler *self, const struct marker *marker, const char *text) {
    struct crash_report *report = &self->report;
    need_report(self);
    self->native_role = marker->type;
    self->thread = marker->thread;
    self->native_threads += marker->type == MARK_THREAD || marker->type == MARK_FAILING_THREAD;
    if ((marker->type == MARK_OTHER_ACCESS || text_starts_with(text, "Thread T")) && report->threads < 2)
        report->threads = 2;
    if (marker->kind_id && report->kind_id == KIND_SEGV)
        crash_report_name_kind(report, marker_kind_name(marker));
    else if (marker->kind_id == KIND_HEAP_USE_AFTER_FREE && report->kind_id == KIND_INVALID_FREE)
        crash_report_set_kind(report, KIND_DOUBLE_FREE);
    self->last_line = self->line;
}

static void add_native_header(struct assembler *self, const struct marker *marker) {
    if (self->native_role == MARK_UNWANTED && self->open)
        return;
    end_stacks(self);
    if (self->report.native.count)
        close_report(self);
    need_report(self);
    if (!self->report.format)
        self->report.format = marker->format;
    self->last_number = -1;
    self->last_line = self->line;
}

enum dialect assemble_dialect(const struct assembler *self, size_t line) {
    return line - self->dialect_line <= HANDLER_REACH ? self->dialect : DIALECT_NONE;
}

void assemble_text(struct assembler *self, const char *text, size_t line) {
    if (self->open && self->unfinished_line && line - self->unfinished_line <= 2) {
        text_append(&self->report.message, " %.*s", MAX_REPORT_MESSAGE, text);
        count_loss(self, LIMIT_REPORT_MESSAGE, strlen(text) > MAX_REPORT_MESSAGE);
    }
    self->unfinished_line = 0;
}

void assemble_marker(struct assembler *self, struct marker *marker, const char *text, size_t line) {
    self->line = line;
    if (marker->type <= MARK_TRACEBACK || marker->type == MARK_SUMMARY)
        end_stacks(self);
    if (marker->type != MARK_NOISE) {
        self->dialect = marker->dialect;
        self->dialect_line = line;
    }
    if (marker->type == MARK_NATIVE_HEADER) {
        add_native_header(self, marker);
    } else if (marker->type <= MARK_VERDICT) {
        add_headline(self, marker);
    } else if (marker->type <= MARK_FAILING_THREAD) {
        add_section(self, marker, text);
    } else if (marker->type == MARK_TRACEBACK) {
        stack_free(&self->traceback);
    } else if (marker->type == MARK_SUMMARY) {
        add_summary(self, marker);
    } else if (marker->type <= MARK_PYTHON_CURRENT) {
        if (marker->type == MARK_PYTHON_CURRENT && self->open && self->python_settled)
            close_report(self);
        need_report(self);
        self->python_role = marker->type;
        self->python_threads++;
        self->last_line = line;
    } else if (self->open && marker->type == MARK_SELECTS_THREAD) {
        self->failing_thread = marker->thread;
    } else if (self->open) {
        self->report.collecting |= marker->type == MARK_COLLECTING;
        self->report.finalizing |= marker->type == MARK_FINALIZING;
        if (text_starts_with(text, "Address 0x"))
            read_address(&self->report, text);
    }
    frame_free(&marker->origin);
}

bool assemble_stop_frame(struct assembler *self, const char *text, size_t line) {
    enum { STOP_REACH = 4 };
    if (!self->open || self->report.native.count || self->native.count ||
        line - self->last_line > STOP_REACH || !text_equals(self->report.format, "gdb"))
        return false;
    char *numbered = text_format("#0 %s", text);
    struct frame_line parsed;
    bool is_frame = parse_frame_line(numbered, &parsed);
    if (is_frame)
        assemble_frame(self, &parsed, line);
    free(numbered);
    return is_frame;
}

void assemble_finish(struct assembler *self, struct stack *last_traceback) {
    end_stacks(self);
    close_report(self);
    forget_pc(self);
    while (self->traceback.count)
        VEC_PUSH(last_traceback, self->traceback.items[--self->traceback.count]);
    stack_free(&self->traceback);
}
