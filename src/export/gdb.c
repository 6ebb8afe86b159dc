// The fallback for a window that real threads do not meet: gdb holds a thread inside it.
#include "export/export.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

// gdb has no quoting that makes any text safe, so a name with other characters is not used.
static bool is_plain(const char *name) {
    while (name && (is_word(*name) || (*name && strchr(".:~+-", *name))))
        name++;
    return name && !*name;
}

// By source and not by address, so that it holds for the reader's own build. The caller frees it.
static char *location_of(const struct stack *native) {
    VEC_EACH (frame, native) {
        if (!frame_matters(frame))
            continue;
        if (frame->file && frame->line && is_plain(path_name(frame->file)))
            return text_format("-source %s -line %d", path_name(frame->file), frame->line);
        return is_plain(frame->function) ? text_format("-function %s", frame->function) : NULL;
    }
    return NULL;
}

static char *last_pause(const struct finding *finding) {
    char *location = NULL;
    for (size_t i = finding->choices.count; !location && i--;)
        if (finding->choices.items[i].lever == LEVER_SCHEDULE)
            location = location_of(&finding->choices.items[i].at.native);
    return location;
}

char *export_gdb_commands(const struct saved_case *saved, const char *script, const char *commands) {
    char *location = last_pause(saved->finding);
    if (!location)
        return NULL;
    bool is_program = saved->target.form == FORM_PROGRAM;
    char *text = text_format(
        "# Holds a thread where Jostle stopped one, while the others run on. It needs the binary's symbols.\n"
        "#     gdb -q -batch -x %s -ex backtrace --args ",
        is_plain(commands) ? commands : "THIS_FILE");
    if (is_program)
        text_append(&text, "PROGRAM ARG...\n");
    else
        text_append(&text, "python3 %s --under-gdb\n", is_plain(script) ? script : "SCRIPT");
    text_append(&text,
                "set breakpoint pending on\n"
                "set print thread-events off\n"
                "set print inferior-events off\n"
                "handle all nostop noprint pass\n"
                "handle SIGSEGV SIGBUS SIGABRT SIGILL SIGFPE stop print\n"
                "%s"
                "break %s\n"
                "set $holds = 0\n"
                "set $failed = 0\n"
                "while $holds < 300 && !$failed\n"
                "  if $_thread\n"
                "    continue\n"
                "  else\n"
                "    %s\n"
                "  end\n"
                "  if $_thread\n"
                "    set $failed = $_siginfo.si_signo != 5\n"
                "  end\n"
                "  if $_thread && !$failed\n"
                "    # Only this thread makes the call. If another fails meanwhile, gdb stops there.\n"
                "    disable 1\n"
                "    call (void) usleep(10000)\n"
                "    enable 1\n"
                "    ignore 1 $holds %% 4\n"
                "  end\n"
                "  set $holds = $holds + 1\n"
                "end\n",
                is_program ? "" : "# The script traps once it has loaded the workload.\nrun\n", location,
                is_program ? "run" : "loop_break");
    free(location);
    return text;
}
