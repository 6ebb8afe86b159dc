#include "runtime/levers/syscall.h"

#include "runtime/python/module.h"
#include "runtime/record/events.h"
#include "runtime/record/failure.h"
#include "runtime/record/play.h"
#include "runtime/sched/signals.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    bool is_on;
    unsigned count;
    int error;              // of the latest fault, or 0 if the call seemed to succeed
    struct raw_stack stack; // where that was
} faults;

static void begin_run(struct thread *self) {
    (void)self;
    faults.is_on = true;
    faults.count = 0;
}

static void play(struct thread *thread, const struct choice *choice) {
    thread->pending[LEVER_SYSCALL] = choice;
}

MODULE_FUNCTION(failed_call) {
    const struct python_frame *frame = faults.stack.python;
    if (faults.count != 1 ||
        !faults.stack.python_count) // Of several, we cannot tell which one an exception is from.
        return NONE;
    return py.Py_BuildValue("(iyyi)", faults.error, frame->function, frame->file, frame->line);
}

static void record(struct thread *self, int error) {
    play_applied(self->pending[LEVER_SYSCALL], (unsigned)error);
    play_excuse(LEVER_SYSCALL);
    self->pending[LEVER_SYSCALL] = NULL;
    faults.count++;
    faults.error = error;
    failure_capture(&faults.stack, NULL);
}

static struct thread *thread_to_fault(void) {
    struct thread *self = faults.is_on ? scheduled_thread() : NULL;
    return self && runtime.running && runtime.in_target && !self->allocating && !self->handler_signal ? self
                                                                                                      : NULL;
}

bool syscall_may_strike(void) {
    return thread_to_fault();
}

// Counts a step for a call that can have these faults, and returns the one that the tape has for it.
static bool strikes(unsigned offered, enum syscall_fault *fault, int error, uintptr_t caller) {
    struct thread *self = thread_to_fault();
    if (!self || !offered)
        return false;
    sched_point(self, POINT_SYNC, caller);
    runtime_enter(self);
    const struct choice *choice = self->pending[LEVER_SYSCALL];
    bool is_in_focus = !modules_have_focus() || (record_relevance(self) & EVENT_FOCUS);
    if (self->last_event && is_in_focus)
        self->last_event->flags |= (uint16_t)offered;
    *fault = choice ? choice_value(choice) : SYSCALL_FAULT_COUNT;
    bool does_strike = is_in_focus && offered & (*fault == SYSCALL_FAILS         ? EVENT_MAY_FAIL
                                                 : *fault == SYSCALL_FALLS_SHORT ? EVENT_MAY_FALL_SHORT
                                                                                 : 0);
    if (does_strike)
        record(self, *fault == SYSCALL_FAILS ? error : 0);
    runtime_leave(self);
    if (does_strike && *fault == SYSCALL_FAILS)
        errno = error;
    return does_strike;
}

bool syscall_fails(int error, uintptr_t caller) {
    enum syscall_fault fault;
    return strikes(EVENT_MAY_FAIL, &fault, error, caller);
}

bool syscall_wakes_spuriously(uintptr_t caller) {
    enum syscall_fault fault;
    return strikes(EVENT_MAY_FALL_SHORT, &fault, 0, caller);
}

static int socket_option(int fd, int name) {
    int value = 0;
    SYS(getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

// The least that the kernel would move, when asked for `size` bytes of a stream. `size` itself for any other
// file.
static size_t shortest_piece(int fd, const struct stat *status, size_t size) {
    bool is_stream_socket = S_ISSOCK(status->st_mode) && socket_option(fd, SO_TYPE) == SOCK_STREAM;
    if (is_stream_socket && socket_option(fd, SO_DOMAIN) != AF_UNIX)
        return (size + 1) / 2;
    return (is_stream_socket || S_ISFIFO(status->st_mode)) && size > PIPE_BUF ? PIPE_BUF : size;
}

bool syscall_may_write(int fd, size_t *size, uintptr_t caller) {
    struct stat status = {0};
    if (!thread_to_fault() || fd <= STDERR_FILENO || !*size || SYS(fstat, fd, &status) != 0)
        return true;
    // A disk fills up. A write to a stream is short only if it may not block.
    bool is_file = S_ISREG(status.st_mode);
    size_t shorter = is_file                                ? (*size + 1) / 2
                     : SYS(fcntl, fd, F_GETFL) & O_NONBLOCK ? shortest_piece(fd, &status, *size)
                                                            : *size;
    enum syscall_fault fault;
    if (!strikes((is_file ? EVENT_MAY_FAIL : 0) | (shorter < *size ? EVENT_MAY_FALL_SHORT : 0), &fault,
                 ENOSPC, caller))
        return true;
    *size = shorter;
    return fault != SYSCALL_FAILS;
}

size_t syscall_read_size(int fd, size_t size, uintptr_t caller) {
    struct stat status = {0};
    int waiting = 0;
    if (!thread_to_fault() || SYS(fstat, fd, &status) != 0 || SYS(ioctl, fd, FIONREAD, &waiting) != 0)
        return size;
    size_t whole = (size_t)waiting < size ? (size_t)waiting : size,
           shorter = shortest_piece(fd, &status, whole);
    enum syscall_fault fault;
    return strikes(shorter < whole ? EVENT_MAY_FALL_SHORT : 0, &fault, 0, caller) ? shorter : size;
}

// The call itself fails with EINTR if the kernel would have it so.
static void interrupt_wait(struct thread *self) {
    const struct choice *choice = self->pending[LEVER_SYSCALL];
    if (!choice || choice_value(choice) != SYSCALL_INTERRUPTED || self->wait.kind == WAIT_GIL ||
        !runtime.in_target)
        return;
    for (int number = 1; number < NSIG; number++)
        if ((signals_handled() & ~self->blocked_signals & SIGNAL_BIT(number)) &&
            !(signals_target_action(number)->sa_flags & SA_RESTART)) {
            record(self, EINTR);
            signals_defer(self, number, SI_KERNEL);
            return;
        }
}
REGISTER(on_block, interrupt_wait);

DEFINE_LEVER(SYSCALL, .begin_run = begin_run, .play = play);
