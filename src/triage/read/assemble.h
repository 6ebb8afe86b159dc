// Builds reports from a file's frames and markers, in the order of its lines.
#pragma once

#include "triage/read/collection.h"
#include "triage/read/frames.h"
#include "triage/read/markers.h"
#include "triage/read/resolve.h"

// Set the first two members, and leave the rest zero.
struct assembler {
    struct collection *collection;
    struct resolver *resolver; // or NULL
    size_t line;

    // The report under way.
    struct crash_report report;
    bool open, one_stack;
    enum marker_type exactness; // of its best headline
    struct frame origin;
    int failing_thread; // a debugger's number, or -1
    int native_score;   // how likely report.native is the failing thread's
    size_t native_threads, python_threads, last_line;
    bool python_settled;
    bool waits_for_lock;    // Some thread does.
    size_t unfinished_line; // of a message that goes on in the next line, or 0

    // The stacks under way, and the markers that introduced them; MARK_NOTICE stands for none.
    struct stack native, python, traceback;
    enum marker_type native_role, python_role;
    enum frame_style style;
    int thread, last_number;
    size_t bare_frames; // of the native stack, how many lines ended in a name
    bool last_is_bare;
    size_t depth, last_frame_line, last_traceback_line;
    enum dialect dialect;
    size_t dialect_line;  // of its header, or its latest frame
    struct frame_line pc; // until the stack that it belongs on top of has ended
    size_t pc_line;       // 0 when there is none
};

// Both take over what the frame owns.
void assemble_frame(struct assembler *assembler, struct frame_line *parsed, size_t line);
void assemble_marker(struct assembler *assembler, struct marker *marker, const char *text, size_t line);
// The form of frame that a header has announced for this line.
enum dialect assemble_dialect(const struct assembler *assembler, size_t line);
// Takes a line that is neither a frame nor a marker.
void assemble_text(struct assembler *assembler, const char *text, size_t line);
// Takes the unnumbered frame that gdb prints when it stops, which is all there is when nobody asked for more.
bool assemble_stop_frame(struct assembler *assembler, const char *text, size_t line);
// `last_traceback` gets the frames of the last Python traceback that was no crash, innermost first.
void assemble_finish(struct assembler *assembler, struct stack *last_traceback);
