// Calls that wait for a descriptor. The thread blocks in the scheduler until the kernel says that the call
// will not, so I/O between the target's own threads is as repeatable as a lock. Calls that are not wrapped
// here are left to the watchdog.
#include "runtime/interpose/io.h"
#include "runtime/interpose/descriptors.h"
#include "runtime/interpose/file_times.h"
#include "runtime/interpose/signals.h"
#include "runtime/levers/syscall.h"
#include "runtime/sched/clock.h"
#include "runtime/sched/sched.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

// The call may have made a descriptor ready for another thread. If it slept after all, it lost the turn.
static long after_io(long result) {
    struct thread *self = scheduled_thread();
    if (self && scheduler.running != self) {
        runtime_enter(self);
        sched_reconsider(self);
        runtime_leave(self);
    }
    if (self)
        self->timeout.has_signalled = true;
    if (scheduler.polled_waits)
        sched_attend();
    return result;
}

EXPORT int close(int fd) {
    descriptor_note_closed(fd);
    return (int)after_io(REAL(close)(fd));
}

struct poll_set {
    struct pollfd *fds;
    nfds_t count;
};

static bool poll_is_ready(const void *context) {
    const struct poll_set *set = context;
    return SYS(ppoll, set->fds, set->count, &(struct timespec){0}) != 0;
}

// `mask`, if there is one, stands for the thread's signal mask while it waits.
static enum wake_reason await(struct wait wait, const sigset_t *mask) {
    struct thread *self = this_thread;
    enum wake_reason reason = WAKE_CALLED;
    sigset_t before;
    bool is_masked = mask && !wait.ready(wait.context);
    if (is_masked && signals_swap_mask(mask, &before))
        reason = WAKE_SIGNAL;
    while (reason == WAKE_CALLED && !wait.ready(wait.context)) {
        sched_test_cancel(self);
        reason = wait.deadline <= scheduler.now ? WAKE_TIMEOUT : sched_block(self, wait);
    }
    if (is_masked)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return reason;
}

static enum wake_reason await_poll(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask) {
    struct poll_set set = {fds, count};
    struct wait wait = {
        .kind = count ? WAIT_IO : WAIT_SLEEP, .deadline = deadline, .ready = poll_is_ready, .context = &set};
    for (nfds_t i = 0; i < count; i++)
        wait.external |= descriptor_is_external(fds[i].fd);
    return await(wait, mask);
}

// Waits until a transfer would not block. False, with errno set, if the call is to fail instead.
static bool await_transfer(int fd, short event, int message_flags, uintptr_t caller) {
    struct thread *self = scheduled_thread();
    if (!self)
        return true;
    sched_point(self, POINT_SYNC, caller);
    struct pollfd one = {fd, event, 0};
    if (fd < 0 || (message_flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)) ||
        poll_is_ready(&(struct poll_set){&one, 1}))
        return true;
    long mode = SYS(fcntl, fd, F_GETFL);
    if (mode < 0 || (mode & O_NONBLOCK) || (mode & O_ACCMODE) == (event == POLLIN ? O_WRONLY : O_RDONLY))
        return true;
    struct timeval limit = {0};
    SYS(getsockopt, fd, SOL_SOCKET, event == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
        &(socklen_t){sizeof limit});
    int64_t span = limit.tv_sec * SECOND + limit.tv_usec * MICROSECOND,
            deadline = span ? scheduler.now + span : NEVER;
    enum wake_reason reason;
    while ((reason = await_poll(&one, 1, deadline, NULL)) == WAKE_SIGNAL && self->restarts_calls)
        continue;
    if (reason != WAKE_CALLED)
        errno = reason == WAKE_SIGNAL ? EINTR : EAGAIN;
    return reason == WAKE_CALLED;
}

#define TRANSFER(name, event, message_flags, arguments) \
    (await_transfer(fd, event, message_flags, CALLER) ? after_io(REAL(name) arguments) : -1)
#define RECEIVED_SIZE (flags & MSG_WAITALL ? size : syscall_read_size(fd, size, CALLER))
#define WRAP_TRANSFER(type, name, event, message_flags, parameters, arguments) \
    EXPORT type name parameters {                                              \
        return (type)TRANSFER(name, event, message_flags, arguments);          \
    }
// clang-format off
WRAP_TRANSFER(ssize_t, read, POLLIN, size ? 0 : MSG_DONTWAIT, (int fd, void *to, size_t size),
              (fd, to, syscall_read_size(fd, size, CALLER)))
WRAP_TRANSFER(ssize_t, readv, POLLIN, 0, (int fd, const struct iovec *parts, int count), (fd, parts, count))
WRAP_TRANSFER(ssize_t, recv, POLLIN, flags, (int fd, void *to, size_t size, int flags),
              (fd, to, RECEIVED_SIZE, flags))
WRAP_TRANSFER(ssize_t, recvmsg, POLLIN, flags, (int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAP_TRANSFER(ssize_t, recvfrom, POLLIN, flags,
              (int fd, void *to, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *peer_size),
              (fd, to, RECEIVED_SIZE, flags, peer, peer_size))
WRAP_TRANSFER(ssize_t, sendmsg, POLLOUT, flags, (int fd, const struct msghdr *message, int flags),
              (fd, message, flags))
WRAP_TRANSFER(ssize_t, sendto, POLLOUT, flags,
              (int fd, const void *from, size_t size, int flags, __CONST_SOCKADDR_ARG peer, socklen_t peer_size),
              (fd, from, size, flags, peer, peer_size))
// clang-format on

EXPORT int accept(int fd, __SOCKADDR_ARG peer, socklen_t *size) {
    if (syscall_fails(EMFILE, CALLER))
        return -1;
    return descriptor_note_accepted(fd, (int)TRANSFER(accept, POLLIN, 0, (fd, peer, size)));
}

EXPORT int accept4(int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags) {
    if (syscall_fails(EMFILE, CALLER))
        return -1;
    return descriptor_note_accepted(fd, (int)TRANSFER(accept4, POLLIN, 0, (fd, peer, size, flags)));
}

EXPORT ssize_t send(int fd, const void *from, size_t size, int flags) {
    if (!await_transfer(fd, POLLOUT, flags, CALLER) || !syscall_may_write(fd, &size, CALLER))
        return -1;
    return after_io(REAL(send)(fd, from, size, flags));
}

EXPORT ssize_t write(int fd, const void *from, size_t size) {
#ifdef RUNTIME_IS_HOSTED
    if (fd == STDERR_FILENO)
        return host_write_error(from, size);
#endif
    if (!await_transfer(fd, POLLOUT, 0, CALLER) || !syscall_may_write(fd, &size, CALLER))
        return -1;
    ssize_t written = REAL(write)(fd, from, size);
    if (written > 0)
        file_times_note_change(fd);
    return after_io(written);
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
    if (!await_transfer(fd, POLLOUT, 0, CALLER))
        return -1;
    size_t whole = 0;
    for (int i = 0; syscall_may_strike() && count <= IOV_MAX && i < count; i++)
        whole += parts[i].iov_len;
    size_t size = whole;
    if (!syscall_may_write(fd, &size, CALLER))
        return -1;
    if (count <= 0 || size == whole)
        return after_io(REAL(writev)(fd, parts, count));
    struct iovec prefix[count];
    for (int i = 0; i < count; size -= prefix[i++].iov_len)
        prefix[i] = (struct iovec){parts[i].iov_base, parts[i].iov_len < size ? parts[i].iov_len : size};
    return after_io(REAL(writev)(fd, prefix, count));
}

static int64_t after_milliseconds(int timeout) {
    return timeout < 0 ? NEVER : scheduler.now + timeout * MILLISECOND;
}

static int interrupted(void) {
    errno = EINTR;
    return -1;
}

static int poll_from(uintptr_t caller, struct pollfd *fds, nfds_t count, int timeout) {
    if (!scheduled_thread())
        return REAL(poll)(fds, count, timeout);
    sched_point(this_thread, POINT_SYNC, caller);
    return await_poll(fds, count, after_milliseconds(timeout), NULL) == WAKE_SIGNAL
               ? interrupted()
               : REAL(poll)(fds, count, 0);
}

static int ppoll_from(uintptr_t caller, struct pollfd *fds, nfds_t count, const struct timespec *span,
                      const sigset_t *mask) {
    if (!scheduled_thread() || !clock_is_valid(span))
        return REAL(ppoll)(fds, count, span, mask);
    sched_point(this_thread, POINT_SYNC, caller);
    return await_poll(fds, count, clock_deadline_after(span), mask) == WAKE_SIGNAL
               ? interrupted()
               : REAL(poll)(fds, count, 0);
}

EXPORT int poll(struct pollfd *fds, nfds_t count, int timeout) {
    return poll_from(CALLER, fds, count, timeout);
}

EXPORT int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask) {
    return ppoll_from(CALLER, fds, count, span, mask);
}

// Code built with _FORTIFY_SOURCE calls these forms, which in libc go on to the plain ones out of our sight.
_Noreturn void __chk_fail(void);

static void check_room(size_t wanted, size_t room) {
    if (wanted > room)
        __chk_fail();
}

EXPORT ssize_t __read_chk(int fd, void *to, size_t size, size_t room) {
    check_room(size, room);
    return TRANSFER(read, POLLIN, size ? 0 : MSG_DONTWAIT, (fd, to, syscall_read_size(fd, size, CALLER)));
}

EXPORT ssize_t __recv_chk(int fd, void *to, size_t size, size_t room, int flags) {
    check_room(size, room);
    return TRANSFER(recv, POLLIN, flags, (fd, to, RECEIVED_SIZE, flags));
}

EXPORT ssize_t __recvfrom_chk(int fd, void *to, size_t size, size_t room, int flags, __SOCKADDR_ARG peer,
                              socklen_t *peer_size) {
    check_room(size, room);
    return TRANSFER(recvfrom, POLLIN, flags, (fd, to, RECEIVED_SIZE, flags, peer, peer_size));
}

EXPORT int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room) {
    check_room(count, room / sizeof *fds);
    return poll_from(CALLER, fds, count, timeout);
}

EXPORT int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask,
                       size_t room) {
    check_room(count, room / sizeof *fds);
    return ppoll_from(CALLER, fds, count, span, mask);
}

static int epoll_take(int set, struct epoll_event *events, int most, int timeout, const sigset_t *mask,
                      uintptr_t caller) {
    sched_point(this_thread, POINT_SYNC, caller);
    int64_t deadline = after_milliseconds(timeout);
    for (;;) {
        int taken = REAL(epoll_wait)(set, events, most, 0);
        enum wake_reason reason =
            taken ? WAKE_TIMEOUT : await_poll(&(struct pollfd){set, POLLIN, 0}, 1, deadline, mask);
        if (reason != WAKE_CALLED)
            return reason == WAKE_SIGNAL ? interrupted() : taken;
    }
}

EXPORT int epoll_wait(int set, struct epoll_event *events, int most, int timeout) {
    return scheduled_thread() ? epoll_take(set, events, most, timeout, NULL, CALLER)
                              : REAL(epoll_wait)(set, events, most, timeout);
}

EXPORT int epoll_pwait(int set, struct epoll_event *events, int most, int timeout, const sigset_t *mask) {
    if (!scheduled_thread())
        return REAL(epoll_pwait)(set, events, most, timeout, mask);
    return epoll_take(set, events, most, timeout, mask, CALLER);
}

struct select_sets {
    int count;
    fd_set *sets[3];
};

static bool select_is_ready(const void *context) {
    const struct select_sets *wanted = context;
    fd_set copies[3] = {0};
    for (int i = 0; i < 3; i++)
        if (wanted->sets[i])
            copy_bytes(&copies[i], wanted->sets[i], (size_t)(wanted->count + 7) / 8);
    return SYS(pselect6, wanted->count, &copies[0], &copies[1], &copies[2], &(struct timespec){0}) != 0;
}

static int select_until(struct select_sets wanted, int64_t deadline, const sigset_t *mask, uintptr_t caller) {
    struct wait wait = {.kind = wanted.count ? WAIT_IO : WAIT_SLEEP,
                        .deadline = deadline,
                        .ready = select_is_ready,
                        .context = &wanted};
    bool is_yield = !wanted.count && deadline <= scheduler.now; // how old Pythons sleep for no time
    sched_point(this_thread, POINT_SYNC, caller);
    if (is_yield)
        sched_yield_turn(this_thread);
    for (int i = 0; i < 3; i++)
        for (int fd = 0; wanted.sets[i] && fd < wanted.count; fd++)
            wait.external |= FD_ISSET(fd, wanted.sets[i]) && descriptor_is_external(fd);
    if (await(wait, mask) == WAKE_SIGNAL)
        return interrupted();
    return REAL(select)(wanted.count, wanted.sets[0], wanted.sets[1], wanted.sets[2], &(struct timeval){0});
}

EXPORT int select(int count, fd_set *reading, fd_set *writing, fd_set *odd, struct timeval *span) {
    if (!scheduled_thread() || count < 0 || count > FD_SETSIZE ||
        (span && (span->tv_sec < 0 || span->tv_usec < 0)))
        return REAL(select)(count, reading, writing, odd, span);
    int64_t deadline =
        clock_deadline_after(span ? &(struct timespec){span->tv_sec, span->tv_usec * 1000} : NULL);
    int ready = select_until((struct select_sets){count, {reading, writing, odd}}, deadline, NULL, CALLER);
    if (span)
        *span = (struct timeval){clock_remaining(deadline).tv_sec, clock_remaining(deadline).tv_nsec / 1000};
    return ready;
}

EXPORT int pselect(int count, fd_set *reading, fd_set *writing, fd_set *odd, const struct timespec *span,
                   const sigset_t *mask) {
    if (!scheduled_thread() || count < 0 || count > FD_SETSIZE || !clock_is_valid(span))
        return REAL(pselect)(count, reading, writing, odd, span, mask);
    return select_until((struct select_sets){count, {reading, writing, odd}}, clock_deadline_after(span),
                        mask, CALLER);
}
