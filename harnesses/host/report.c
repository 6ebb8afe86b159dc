// Reports a failure from inside the process, in the form of a sanitizer's report, which ClusterFuzz parses.
#include "host.h"

#include "model/hosted.h"
#include "model/judge.h"
#include "model/stack_weight.h"
#include "runtime/base/modules.h"
#include "runtime/interpose/io.h"
#include "runtime/record/failure.h"
#include "runtime/sched/sched.h"

#include <assert.h>
#include <stdlib.h>
#include <unwind.h>

extern void __sanitizer_symbolize_pc(void *pc, const char *format, char *out, size_t size)
    __attribute__((weak));
extern void __sanitizer_report_error_summary(const char *line) __attribute__((weak));
_Noreturn void __assert_fail(const char *, const char *, unsigned, const char *);

enum { SHOWN_FRAMES = 48, ASSERTION_DEPTH = 8 };

// By way of the sanitizer, which knows where output goes after -close_fd_mask.
void say(const char *format, ...) {
    char line[2400];
    va_list arguments;
    va_start(arguments, format);
    text_compose_list(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = text_length(line);
    if (__sanitizer_report_error_summary) {
        __sanitizer_report_error_summary(line);
    } else {
        line[length] = '\n';
        SYS(write, 2, line, length + 1);
    }
}

// ClusterFuzz drops a report if the output has the `File "a.py", line 1` of a Python traceback anywhere. So
// that is written as `File "a.py":1`. CPython's fatal errors write the comma's part by itself.
long host_write_error(const char *bytes, size_t size) {
    static const char mark[] = ", line ";
    size_t from = 0;
    if (!host_is_driver() && runtime.running &&
        (runtime.result->excuses & EXCUSE_OF(ALLOC))) // Python's laments would fill the log.
        return (long)size;
    for (size_t at = 0; !host_is_driver() && at + sizeof mark - 1 <= size; at++)
        if ((!at || bytes[at - 1] == '"') && text_has_prefix(bytes + at, mark)) {
            SYS(write, 2, bytes + from, at - from);
            SYS(write, 2, ":", 1);
            from = at + sizeof mark - 1;
        }
    long written = SYS(write, 2, bytes + from, size - from);
    if (written < 0)
        errno = (int)-written;
    return written < 0 ? -1 : written + (long)from;
}

static const struct raw_stack *stacks_end(void) {
    uint32_t count = runtime.result->stack_count;
    return runtime.channel->stacks + (count < MAX_STACKS ? count : MAX_STACKS);
}
#define EACH_STACK(stack) \
    for (const struct raw_stack *(stack) = runtime.channel->stacks; (stack) < stacks_end(); (stack)++)

static uintptr_t frame_at(const struct raw_stack *stack, uint32_t index) {
    return stack->native[index] & ~FRAME_INTERRUPTED;
}

// Among threads of equal weight the address decides, so that the choice does not depend on which thread had
// which role.
static const struct raw_stack *main_stack(void) {
    const struct raw_stack *best = NULL;
    int heaviest = -1;
    EACH_STACK (stack) {
        int weight = stack->role == STACK_THREAD ? stack_weight(runtime.channel, stack) : -1;
        if (weight > heaviest || (best && weight == heaviest && frame_at(stack, 0) < frame_at(best, 0))) {
            best = stack;
            heaviest = weight;
        }
    }
    return best;
}

static bool is_assertion(const struct raw_stack *stack) {
    for (uint32_t i = 0; i < stack->native_count && i < ASSERTION_DEPTH; i++)
        if (_Unwind_FindEnclosingFunction((void *)(frame_at(stack, i) + 1)) == (void *)__assert_fail)
            return true;
    return false;
}

// The rule that makes the failure a note, or NULL. The run's output and symbols are not at hand here.
static const struct rule *find_excuse(const struct raw_stack *stack) {
    enum kind kind = runtime.result->kind;
    if (kind == KIND_ABORT && stack && is_assertion(stack))
        kind = KIND_ASSERTION;
    struct run_facts run =
        run_facts_read(runtime.channel, kind, stack && stack->failed ? stack : NULL, HOSTED_NAMED_LEVERS);
    return judge(&run);
}

// Every abort has the same frames on top, and would be taken for the same bug.
static bool is_aborting(const struct module *module, const char *names) {
    return runtime.result->kind == KIND_ABORT &&
           ((module && module->is_system) || text_find(names, "FatalError") ||
            (module && module->id == runtime.channel->abilities.interpreter_module &&
             text_has_prefix(names, "in fatal_error")));
}

// Leaves the target's frames: not the host's, nor libFuzzer's below the last of those.
static void keep_target_frames(struct raw_stack *stack) {
    uint32_t end = stack->native_count, kept = 0;
    while (stack->depth == stack->native_count && end && !is_runtime_code(frame_at(stack, end - 1)))
        end--;
    end = end ? end : stack->native_count;
    for (uint32_t i = 0; i < end; i++)
        if (!is_runtime_code(frame_at(stack, i)))
            stack->native[kept++] = stack->native[i];
    stack->depth -= stack->depth ? stack->native_count - kept : 0;
    stack->native_count = kept;
}

static void print_native(const struct raw_stack *stack) {
    long shown = 0;
    for (uint32_t i = 0; i < stack->native_count; i++) {
        if (shown >= SHOWN_FRAMES) {
            say("    and %ld more frames", (long)(stack->depth - i));
            break;
        }
        static char names[8192];
        uintptr_t pc = frame_at(stack, i);
        const struct module *module = module_at(pc);
        fill_bytes(names, 0, sizeof names);
        if (__sanitizer_symbolize_pc) // It takes a return address, and gives a string for each inlined frame.
            __sanitizer_symbolize_pc((void *)(pc + 1), "%F %L", names, sizeof names - 2);
        if (stack->failed && !shown && is_aborting(module, names))
            continue;
        if (!text_has_prefix(names, "in "))
            text_compose(names, sizeof names, " (%s+%#lx)", module ? module->path : "<unknown module>",
                         module ? pc - module->bias : pc);
        for (const char *name = names; *name; name += text_length(name) + 1) {
            say("    #%ld %#lx %s", shown++, pc, name);
            if (*name == ' ')
                break;
        }
    }
    say("%s", "");
}

static void print_python(const struct raw_stack *stack) {
    if (stack->python_count)
        say("  in Python:");
    for (uint32_t i = 0; i < stack->python_count; i++)
        say("    %s (%s:%ld)", stack->python[i].function, stack->python[i].file, (long)stack->python[i].line);
}

// An exception has left its native frames behind.
static void print_traceback(const struct raw_stack *stack) {
    for (uint32_t i = 0; i < stack->python_count; i++)
        say("    #%ld 0x0 in %s %s:%ld", (long)i, stack->python[i].function, stack->python[i].file,
            (long)stack->python[i].line);
    const char *operation = operations_current();
    say("    #%ld 0x0 in %s harness:0\n", (long)stack->python_count,
        operation ? operation : "jostle_harness");
}

static const char *name_of_kind(const struct result *result) {
    return result->kind == KIND_OTHER ? result->own_kind : kind_name(result->kind);
}

static void print_heading(const struct result *result) {
    // ClusterFuzz knows these by the names that AddressSanitizer gives them.
    static const char *const signals[][2] = {{"segv", "SEGV"},
                                             {"bus-error", "BUS"},
                                             {"abort", "ABRT"},
                                             {"illegal-instruction", "ILL"},
                                             {"arithmetic-error", "FPE"}};
    const char *name = name_of_kind(result), *number = text_find(result->message, " 0x");
    for (size_t i = 0; i < LENGTH_OF(signals); i++)
        name = text_is(name_of_kind(result), signals[i][0]) ? signals[i][1] : name;
    // Without an address, anything but one near 0, which would be read as a null pointer.
    uintptr_t address = number ? strtoul(number, NULL, 16) : result->block ? result->block : UINTPTR_MAX;
    say("==%ld==ERROR: JostleSanitizer: %s on %saddress %#lx", SYS(getpid), name,
        name == name_of_kind(result) ? "" : "unknown ", address);
    say("%s", result->message);
}

// A place for a debugger's breakpoint.
EXPORT __attribute__((noinline)) void jostle_harness_failed(void) {
    __asm__ volatile("");
}

static void report_failure(void) {
    const struct result *result = runtime.result;
    const struct raw_stack *first = main_stack(), *traceback = NULL;
    const struct rule *excuse = progress.in_run ? find_excuse(first) : NULL;
    this_thread = NULL;
    if (excuse) { // The process is in no state to go on.
        say("jostle: note: a run %s", excuse->text);
        options_start_again();
    }
    jostle_harness_failed();
    print_heading(result);
    EACH_STACK (stack)
        if (stack->role == STACK_CULPRIT) { // First, so that it names the bug.
            print_native(stack);
            say("It came to light at:");
        }
    EACH_STACK (stack)
        traceback = stack->role == STACK_TRACEBACK ? stack : traceback;
    if (traceback) {
        print_traceback(traceback);
    } else if (first) {
        print_native(first);
        print_python(first);
    }
    EACH_STACK (stack)
        if (stack != first && stack->role == STACK_THREAD) {
            say("Thread T%ld:", (long)stack->thread);
            print_native(stack);
            print_python(stack);
        }
    operations_print();
    say("SUMMARY: JostleSanitizer: %s in thread T%ld", name_of_kind(result), first ? (long)first->thread : 0);
    if (!progress.in_run)
        SYS(exit_group, 2);
    REAL(exit)(1); // libFuzzer saves the input when a run calls this.
}

static void on_failure_found(void) {
    for (struct raw_stack *stack = runtime.channel->stacks; stack < stacks_end(); stack++)
        keep_target_frames(stack);
    if (!host_is_driver())
        report_failure();
    else if (runtime.result->kind != KIND_ABORT) // The supervisor explains an abort by its last words.
        operations_print();
}
REGISTER(on_failure_recorded, on_failure_found);

static void report_problem(const char *problem) {
    if (!host_is_driver())
        say("jostle: %s", problem);
}
REGISTER(on_giving_up, report_problem);
