#include "exec/launch.h"

#include "exec/keeper.h"
#include "model/hosted.h"
#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

// The same numbers in every process, so that the target's own descriptors are too.
enum { RUNTIME_FD = 197, MEMORY_FD = 198, SOCKET_FD = 199 };

// Reports end in abort(), where the runtime takes over. Fatal signals are the runtime's, and symbols the
// supervisor's.
#define SHARED_OPTIONS                                                                                 \
    "abort_on_error=1:halt_on_error=1:symbolize=0:color=never:use_sigaltstack=0:handle_segv=0:handle_" \
    "sigbus=0:"                                                                                        \
    "handle_sigfpe=0:handle_sigill=0:handle_abort=0:allocator_may_return_null=1:"
#define ADDRESS_OPTIONS                                                                                    \
    "verify_asan_link_order=0:detect_stack_use_after_return=0:leak_check_at_exit=0:quarantine_size_mb=32:" \
    "max_free_fill_size=4096:free_fill_byte=221:" // An uninstrumented interpreter reads the poison.
// TSan's own frames leave out the folder of each binary.
#define THREAD_OPTIONS                         \
    "stack_trace_format='    #%n %p (%m+%o)':" \
    "report_signal_unsafe=0:report_thread_leaks=0:detect_deadlocks=0:atexit_sleep_ms=0:"

bool launch_can_fix_addresses(void) {
    int before = personality(0xFFFFFFFF);
    return personality((unsigned)before | ADDR_NO_RANDOMIZE) >= 0 && personality((unsigned)before) >= 0;
}

static const char *value_in(const struct words *settings, const char *name) {
    for (size_t i = settings->count; i--;)
        if (text_starts_with(settings->items[i], name) && settings->items[i][strlen(name)] == '=')
            return settings->items[i] + strlen(name) + 1;
    return getenv(name);
}

// Ours first: for options the user's then win, and for libraries ours does.
static void prepend(struct words *settings, const char *name, const char *ours, const char *separator) {
    const char *theirs = value_in(settings, name);
    VEC_PUSH(settings,
             text_format("%s=%s%s%s", name, ours, theirs && *theirs ? separator : "", theirs ? theirs : ""));
}

static void make_settings(struct words *settings, const struct target *target, const struct launch *launch,
                          const char *preload) {
    VEC_EACH (setting, &target->env)
        words_add(settings, *setting);
    VEC_PUSH(settings, text_format("%s=%d,%d", CHANNEL_VARIABLE, MEMORY_FD, SOCKET_FD));
    VEC_PUSH(settings, text_format("TMPDIR=%s", launch->scratch));
    const char *hash_seed = value_in(settings, "PYTHONHASHSEED");
    if (!hash_seed || !*hash_seed || text_equals(hash_seed, "random"))
        VEC_PUSH(settings, text_format("PYTHONHASHSEED=%010u", (unsigned)(target->seed % UINT32_MAX) + 1));
    prepend(settings, "ASAN_OPTIONS",
            target->leaks ? SHARED_OPTIONS ADDRESS_OPTIONS "detect_leaks=1"
                          : SHARED_OPTIONS ADDRESS_OPTIONS "detect_leaks=0",
            ":");
    prepend(settings, "TSAN_OPTIONS", SHARED_OPTIONS THREAD_OPTIONS "exitcode=66", ":");
    prepend(settings, "UBSAN_OPTIONS", SHARED_OPTIONS "print_stacktrace=1", ":");
    if (preload)
        prepend(settings, "LD_PRELOAD", preload, ":");
}

// Replaces the settings by those that gdb itself needs.
static void add_debugger(struct words *command, struct words *settings) {
    static const char *const opening[] = {
        "gdb",  "-q",
        "-iex", "set debuginfod enabled off",
        "-ex",  "pipe handle all nostop noprint pass | cat >/dev/null",
        "-ex",  "pipe handle SIGSEGV SIGBUS SIGFPE SIGABRT SIGSYS stop print | cat >/dev/null",
        "-ex",  "unset environment LINES",
        "-ex",  "unset environment COLUMNS",
        "-ex",  "set print thread-events off"};
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        words_add(command, opening[i]);
    // Neither gdb nor its shell is to load the runtime. A redirection after `run` would replace the
    // arguments.
    char *wrapper = xstrdup("set exec-wrapper </dev/null env");
    for (size_t i = 0; i < settings->count; i++) {
        // By name, so that no text of the case reaches gdb or the shell.
        char *renamed = text_format("JOSTLE_SETTING_%zu=%s", i, settings->items[i]);
        free(settings->items[i]);
        settings->items[i] = renamed;
        text_append(&wrapper, " \"$JOSTLE_SETTING_%zu\"", i);
    }
    words_add(settings, "SHELL=/bin/sh");
    const char *end[] = {"-ex", wrapper, "-ex", "run", "--args"};
    for (size_t i = 0; i < COUNT_OF(end); i++)
        words_add(command, end[i]);
    free(wrapper);
}

// A program that does not know --serve is a plain libFuzzer target, and ends at once for -runs=0.
static void make_harness_command(struct words *command, const struct target *target) {
    words_add(command, target->path);
    words_add(command, "-runs=0");
    VEC_PUSH(command, text_format("--serve=%lu", hosted_channel_layout()));
    if (target->python) {
        VEC_PUSH(command, text_format("--python=%s", target->python));
        VEC_PUSH(command, text_format("--libpython=%s", target->libpython));
    }
    VEC_EACH (word, &target->args)
        words_add(command, *word);
}

static void make_command(struct words *command, const struct target *target, const char *driver) {
    if (target->form == FORM_HARNESS) {
        make_harness_command(command, target);
        return;
    }
    if (driver) {
        words_add(command, driver);
        words_add(command, target->libpython);
    }
    if (target->form != FORM_PROGRAM) {
        words_add(command, target->python);
        words_add(command, "-c");
        words_add(command, "__import__('_jostle').boot()");
    }
    words_add(command, target->path);
    if (target->form != FORM_PROGRAM)
        words_add(command, target->function ? target->function : "");
    VEC_EACH (word, &target->args)
        words_add(command, *word);
}

// If the machine runs out of memory after all, the kernel is to end the target and not the user's other work.
static void volunteer_for_lack_of_memory(void) {
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "1000");
        close(fd);
    }
}

struct preparation {
    const struct launch *launch;
    const char *runtime; // to be opened as RUNTIME_FD, or NULL
};

static void prepare_driver(const void *context) {
    const struct preparation *preparation = context;
    const struct launch *launch = preparation->launch;
    // Out of the way first: with many jobs they may have the very numbers that they are to be given.
    int memory = fcntl(launch->memory, F_DUPFD_CLOEXEC, SOCKET_FD + 1),
        socket = fcntl(launch->socket, F_DUPFD_CLOEXEC, SOCKET_FD + 1);
    if (memory < 0 || socket < 0) {
        dprintf(STDERR_FILENO, "too few descriptors are allowed; raise `ulimit -n` to 256 or more\n");
        _exit(CHILD_CANNOT_RUN);
    }
    dup2(memory, MEMORY_FD);
    dup2(socket, SOCKET_FD);
    int runtime = preparation->runtime ? open(preparation->runtime, O_RDONLY | O_CLOEXEC) : -1;
    if (runtime >= 0)
        dup2(runtime, RUNTIME_FD);
    if (launch->output >= 0) {
        setpgid(0, 0); // so that the target's signals to its own group miss the keeper
        volunteer_for_lack_of_memory();
    }
    personality((unsigned)personality(0xFFFFFFFF) | ADDR_NO_RANDOMIZE);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static pid_t start_under_keeper(const struct target *target, const struct launch *launch,
                                const struct child *child, struct error *error) {
    fflush(NULL);
    pid_t pid = keeper_fork(target, launch);
    if (pid == 0)
        child_become(child);
    if (pid < 0)
        fail(error, "cannot start a process: %s", strerror(errno));
    return pid;
}

// `part` is the driver that embeds Python, or else the runtime to preload.
static pid_t start(const struct target *target, const struct launch *launch, const char *part,
                   bool is_embedded, struct error *error) {
    bool under_gdb = launch->output < 0;
    // The loader splits its list at spaces and colons, so such a path is passed as a descriptor.
    struct preparation preparation = {launch, !is_embedded && strpbrk(part, " :") ? part : NULL};
    char *preload = preparation.runtime ? text_format("/proc/self/fd/%d", RUNTIME_FD)
                                        : xstrdup(is_embedded ? NULL : part);
    struct words settings = {0}, command = {0};
    make_settings(&settings, target, launch, preload);
    if (under_gdb)
        add_debugger(&command, &settings);
    make_command(&command, target, is_embedded ? part : NULL);
    VEC_PUSH(&command, NULL);
    int output = under_gdb ? 0 : launch->output;
    const struct child child = {.argv = command.items,
                                .env = settings.items,
                                .env_count = settings.count,
                                .folder = target->folder,
                                .out = output,
                                .err = output,
                                .reads_stdin = under_gdb,
                                .prepare = prepare_driver,
                                .context = &preparation};
    pid_t pid = under_gdb ? child_start(&child, error) : start_under_keeper(target, launch, &child, error);
    words_free(&command);
    words_free(&settings);
    free(preload);
    return pid;
}

pid_t launch_driver(const struct target *target, const struct launch *launch, struct error *error) {
    if (target->form == FORM_HARNESS) // It has the runtime linked in.
        return start(target, launch, target->path, true, error);
    bool is_embedded = target->sanitizer != SANITIZER_NONE && target->form != FORM_PROGRAM;
    char *name = is_embedded ? text_format("lib/jostle/jostle-driver-%s", sanitizer_name(target->sanitizer))
                             : xstrdup("lib/jostle/libjostle-runtime.so");
    char *part = path_installed(name);
    pid_t pid = -1;
    if (access(part, R_OK) != 0)
        fail(error, "%s is missing; `jostle doctor` says how to get it", part);
    else
        pid = start(target, launch, part, is_embedded, error);
    free(name);
    free(part);
    return pid;
}
