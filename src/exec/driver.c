#include "exec/driver.h"

#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_SECONDS = 300 };
#define SECONDS_FOR_A_LAST_RUN 1.0 // about what a new driver takes

volatile sig_atomic_t drivers_interrupted;

static void on_interrupt(int number) {
    drivers_interrupted = number;
}

static void do_nothing(int number) {
    (void)number;
}

void drivers_catch_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 &&
            (before.sa_handler != SIG_IGN || endings[i] != SIGHUP)) // nohup
            sigaction(endings[i], &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    // A call that passes `ulimit -f` then fails, and we can say so. Unlike SIG_IGN, a handler is not
    // inherited.
    signal(SIGXFSZ, do_nothing);
    signal(SIGCHLD, SIG_DFL); // A caller that ignores it would hide how each driver ended.
}

static void write_settings(struct driver *driver) {
    const struct target *target = driver->target;
    struct settings *settings = &driver->channel->settings;
    *settings = (struct settings){.form = (uint8_t)target->form,
                                  .fork_point = (uint8_t)target->fork_point,
                                  .tolerates_races = target->tolerates_races,
                                  .levers = target->levers,
                                  .named_levers = target->named_levers,
                                  .seed = target->seed,
                                  .epoch = target->epoch,
                                  .is_first_world = target->is_first_world,
                                  .watch = driver->watch};
    for (size_t i = 0; i < target->focus.count && i < MAX_FOCUS; i++)
        snprintf(settings->focus[i], sizeof settings->focus[i], "%s", target->focus.items[i]);
    char *folder = path_installed("lib/jostle/python");
    snprintf(settings->python_folder, sizeof settings->python_folder, "%s", folder);
    free(folder);
}

static void write_request(struct driver *driver, const struct plan *plan, struct request request) {
    request.tape_size = (uint32_t)plan_encode(plan, driver->channel->tape);
    request.step_limit = request.mode == MODE_LEAKS ? 0 : driver->target->step_limit;
    // A run that explains records what a checkpoint does not hold, and one test's checkpoints are no use to
    // another.
    request.may_use_checkpoints = !driver->target->no_checkpoints && !request.explain && !driver->selection;
    request.empty_tape = driver->target->empty_tape;
    request.usual = driver->target->usual;
    request.is_empty_tape = !plan->choices.count;
    snprintf(request.selection, sizeof request.selection, "%s", driver->selection ? driver->selection : "");
    request.time_limit_ms = (uint32_t)fmin(driver->target->run_timeout * 1000, UINT32_MAX);
    request.waits = (uint8_t)driver->target->waits;
    driver->channel->request = request;
}

// With a plan, under gdb.
static bool start(struct driver *driver, struct target *target, uint64_t watch, const struct plan *plan,
                  struct error *error) {
    *driver = (struct driver){
        .state = DRIVER_STARTING, .target = target, .watch = watch, .socket = -1, .began = clock_seconds()};
    driver->scratch = text_format("%s/jostle-XXXXXX", keeper_temporary_folder());
    driver->output = memfd_create("jostle-output", MFD_CLOEXEC);
    int memory = memfd_create("jostle-channel", MFD_CLOEXEC), ends[2] = {-1, -1};
    void *mapped = MAP_FAILED;
    void *breach =
        mmap(NULL, sizeof(struct breach), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    driver->breach = breach == MAP_FAILED ? NULL : breach;
    if (!driver->breach || driver->output < 0 || fcntl(driver->output, F_SETFL, O_APPEND) != 0 ||
        memory < 0 || ftruncate(memory, sizeof(struct channel)) != 0 ||
        (mapped = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0)) ==
            MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        if (errno == EFBIG)
            fail(error,
                 "Jostle shares %zu MiB with each driver through a file in memory, which is more than "
                 "`ulimit -f` allows; raise that limit",
                 sizeof(struct channel) >> 20);
        else
            fail(error, "cannot set up a driver: %s", strerror(errno));
    } else if (!mkdtemp(driver->scratch)) {
        fail(error, "cannot make the temporary folder %s: %s; set TMPDIR", driver->scratch, strerror(errno));
    } else {
        driver->channel = mapped;
        write_settings(driver);
        driver->channel->settings.in_place = plan;
        if (plan)
            write_request(driver, plan, (struct request){.mode = target->leaks ? MODE_LEAKS : MODE_PLAIN});
        driver->pid = launch_driver(
            target,
            &(struct launch){memory, ends[1], plan ? -1 : driver->output, driver->scratch, mapped, breach},
            error);
    }
    driver->socket = ends[0];
    close(ends[1]);
    close(memory);
    if (driver->pid <= 0)
        driver_stop(driver);
    return driver->pid > 0;
}

bool driver_start(struct driver *driver, struct target *target, uint64_t watch, struct error *error) {
    return start(driver, target, watch, NULL, error);
}

static void end_processes(struct driver *driver) {
    if (driver->pid <= 0)
        return;
    kill(driver->pid, SIGTERM);
    while (waitpid(driver->pid, &driver->channel->result.status, 0) < 0 && errno == EINTR)
        continue;
    driver->pid = 0;
}

void driver_stop(struct driver *driver) {
    if (!driver->scratch)
        return;
    end_processes(driver);
    if (driver->channel)
        munmap(driver->channel, sizeof *driver->channel);
    if (driver->breach)
        munmap(driver->breach, sizeof *driver->breach);
    close(driver->socket);
    close(driver->output);
    path_remove(driver->scratch);
    free(driver->scratch);
    words_free(&driver->kept);
    *driver = (struct driver){0};
}

// Temporary names come from the case's seed, so what one run leaves behind would change the next.
static void sweep_scratch(struct driver *driver, bool keep) {
    DIR *folder = opendir(driver->scratch);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool is_kept = text_equals(entry->d_name, ".") || text_equals(entry->d_name, "..");
        VEC_EACH (name, &driver->kept)
            is_kept |= text_equals(*name, entry->d_name);
        char *path = is_kept || keep ? NULL : text_format("%s/%s", driver->scratch, entry->d_name);
        if (path)
            path_remove(path);
        else if (!is_kept)
            words_add(&driver->kept, entry->d_name);
        free(path);
    }
    if (folder)
        closedir(folder);
}

const char driver_gcc_advice[] =
    "an extension was built with gcc's sanitizers, whose runtime cannot be mixed with Jostle's. "
    "Rebuild it with the settings that `jostle flags --sanitizer address` (or thread) prints";

static bool explain_failed_start(struct driver *driver, struct error *error) {
    const struct target *target = driver->target;
    struct abilities *abilities = &driver->channel->abilities;
    char *output = driver_output(driver);
    size_t length = strlen(output), room = sizeof error->text - 1024;
    abilities->problem[sizeof abilities->problem - 1] = '\0';
    if (driver->breach->ending != ENDED_ITSELF)
        fail(error, "%s passed its %s while it was being loaded; raise it, or move the work into a function",
             target->label, driver->breach->ending == ENDED_BY_MEMORY ? "--memory-limit" : "--disk-limit");
    else if (strstr(output, "/libasan.so") || strstr(output, "/libtsan.so") ||
             strstr(output, "incompatible ASan runtimes") ||
             strstr(output, "ASan runtime does not come first"))
        fail(error, "%s", driver_gcc_advice);
    else if (strstr(output, "undefined symbol: __asan") || strstr(output, "undefined symbol: __ubsan") ||
             strstr(output, "undefined symbol: __tsan"))
        fail(error, "an extension was built with a sanitizer; add --sanitizer %s",
             strstr(output, "symbol: __tsan") ? "thread" : "address");
    else if (abilities->problem[0])
        fail(error, "%s: %s", abilities->python || !target->python ? target->label : target->python,
             abilities->problem);
    else if (target->form == FORM_PROGRAM)
        fail(error,
             "%s ended before Jostle took control. It must be a dynamically linked glibc program, not a "
             "static or setuid one",
             target->path);
    else
        fail(error, "%s ended with status %d before the target was loaded",
             target->python ? target->python : target->path,
             WIFEXITED(driver->channel->result.status) ? WEXITSTATUS(driver->channel->result.status)
                                                       : 128 + WTERMSIG(driver->channel->result.status));
    while (length && output[length - 1] == '\n')
        output[--length] = '\0';
    if (length)
        fail(error, "%s\n%s", error->text, output + (length > room ? length - room : 0));
    free(output);
    return false;
}

bool driver_await_ready(struct driver *driver, struct error *error) {
    while (driver->state == DRIVER_STARTING) {
        char word = 0;
        if (drivers_interrupted)
            return fail(error, "interrupted");
        if (clock_seconds() - driver->began > START_SECONDS)
            return fail(
                error,
                "%s did not finish loading in %d s; move its work out of the import and into a function",
                driver->target->label, START_SECONDS);
        if (poll(&(struct pollfd){driver->socket, POLLIN, 0}, 1, TICK_MS) <= 0)
            continue;
        if (read(driver->socket, &word, 1) == 1 && word == SAY_READY) {
            sweep_scratch(driver, true);
            driver->state = DRIVER_IDLE;
            break;
        }
        end_processes(driver);
        // A crash during the imports is a finding too, once the imports are part of each run.
        struct target *target = driver->target;
        enum fork_point used = driver->channel->settings.fork_point;
        bool crashed = driver->channel->result.kind && used == FORK_AFTER_IMPORT;
        if (!(driver->channel->abilities.wants_earlier_fork || crashed) || used == FORK_AT_START ||
            target->form == FORM_PROGRAM)
            return explain_failed_start(driver, error);
        target->fork_point = target->fork_point > used ? target->fork_point : used + 1;
        uint64_t watch = driver->watch;
        driver_stop(driver);
        if (!driver_start(driver, target, watch, error))
            return false;
    }
    return driver->state != DRIVER_STOPPED || fail(error, "the driver has stopped");
}

void driver_begin_run(struct driver *driver, const struct plan *plan, struct request request) {
    write_request(driver, plan, request);
    memset(&driver->channel->result, 0, sizeof driver->channel->result);
    driver->state = DRIVER_RUNNING;
    driver->ending = ENDED_ITSELF;
    driver->began = clock_seconds();
    double time_limit = request.mode == MODE_STRESS
                            ? request.stress_ms / 1000.0 + 1
                            : driver->target->run_timeout * (request.mode == MODE_LEAKS ? 10 : 1);
    if (request.seconds > 0 && (time_limit <= 0 || request.seconds < time_limit))
        time_limit = request.seconds;
    driver->breach->deadline = time_limit > 0 ? driver->began + time_limit : 0;
    driver->breach->serial++;
    if (ftruncate(driver->output, 0) != 0 || write(driver->socket, &(char){SAY_RUN}, 1) != 1)
        shutdown(driver->socket, SHUT_RDWR); // The wait then finds the driver gone.
}

static void note_if_empty_tape(struct driver *driver) {
    const struct request *request = &driver->channel->request;
    if (!driver->target->empty_tape.course && request->mode == MODE_PLAIN &&
        request->tape_size == TAPE_RECORD_SIZE && driver->ending == ENDED_ITSELF)
        driver->target->empty_tape =
            (struct reference_run){channel_course(driver->channel), (int64_t)(driver->seconds * 1e9)};
}

static void finish_run(struct driver *driver) {
    char word = 0;
    driver->seconds = clock_seconds() - driver->began;
    if (read(driver->socket, &word, 1) == 1 && word == SAY_DONE) {
        driver->state = DRIVER_IDLE;
        if (driver->breach->ended_serial == driver->breach->serial)
            driver->ending = driver->breach->ending;
        note_if_empty_tape(driver);
        sweep_scratch(driver, false);
    } else {
        end_processes(driver);
        driver->state = DRIVER_STOPPED;
        driver->ending = ENDED_WITH_DRIVER;
    }
}

struct driver *drivers_wait(struct driver *drivers, size_t count, double seconds) {
    struct pollfd sockets[count];
    for (double now = clock_seconds(), deadline = now + seconds; !drivers_interrupted && now < deadline;
         now = clock_seconds()) {
        size_t oldest = count;
        for (size_t i = 0; i < count; i++) {
            bool is_busy = drivers[i].state == DRIVER_RUNNING || drivers[i].state == DRIVER_STARTING;
            sockets[i] = (struct pollfd){is_busy ? drivers[i].socket : -1, POLLIN, 0};
        }
        if (poll(sockets, count, TICK_MS) < 0)
            continue;
        for (size_t i = 0; i < count; i++)
            if (sockets[i].revents && (oldest == count || drivers[i].began < drivers[oldest].began))
                oldest = i;
        if (oldest < count && drivers[oldest].state == DRIVER_RUNNING)
            finish_run(&drivers[oldest]);
        if (oldest < count)
            return &drivers[oldest];
    }
    return NULL;
}

void drivers_take_back(struct driver *drivers, size_t count, struct target *target) {
    for (struct driver *driver = drivers; driver < drivers + count; driver++) {
        if (driver->state == DRIVER_RUNNING)
            drivers_wait(driver, 1, SECONDS_FOR_A_LAST_RUN);
        if (!driver->selection || driver->state != DRIVER_IDLE)
            driver_stop(driver);
        driver->target = target;
    }
}

char *driver_output(const struct driver *driver) {
    static const char gap[] = "\n[...]\n";
    struct stat status = {0};
    fstat(driver->output, &status);
    bool is_cut = status.st_size > OUTPUT_HEAD + OUTPUT_TAIL;
    char *bytes = xalloc(OUTPUT_HEAD + sizeof gap + OUTPUT_TAIL);
    ssize_t used = pread(driver->output, bytes, is_cut ? OUTPUT_HEAD : OUTPUT_HEAD + OUTPUT_TAIL, 0);
    if (is_cut && used > 0) {
        used = stpcpy(bytes + used, gap) - bytes;
        used += pread(driver->output, bytes + used, OUTPUT_TAIL, status.st_size - OUTPUT_TAIL);
    }
    char *text = text_valid_utf8(bytes, used > 0 ? (size_t)used : 0);
    free(bytes);
    return text;
}

bool driver_debug(struct driver *driver, struct target *target, const struct plan *plan,
                  struct error *error) {
    char *gdb = path_of_program("gdb");
    free(gdb);
    if (!gdb)
        return fail(error, "--gdb needs gdb on PATH; on Debian or Ubuntu: apt-get install gdb");
    if (!start(driver, target, 0, plan, error))
        return false;
    while (waitpid(driver->pid, NULL, 0) < 0 && errno == EINTR) // Ctrl-C is gdb's.
        continue;
    driver->pid = 0;
    driver->state = DRIVER_STOPPED;
    return true;
}
