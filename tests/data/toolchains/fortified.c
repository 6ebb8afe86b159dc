// Waits as code built with _FORTIFY_SOURCE does. Each wait is an hour long, so only virtual time gets through
// it.
#undef NDEBUG
#include <assert.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { HOUR = 3600 };

// Not every compiler picks these by itself.
ssize_t __read_chk(int fd, void *to, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *to, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *to, size_t size, size_t room, int flags, void *peer,
                       socklen_t *peer_size);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *span, const void *mask, size_t room);
int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments);

// NOLINTBEGIN(bugprone-signal-handler): printing from the handler is the bug.
static void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    __vfprintf_chk(stderr, 1, format, arguments);
    va_end(arguments);
}
// NOLINTEND(bugprone-signal-handler)

static void on_signal(int number) {
    say("signal %d\n", number);
}

// The second argument, if there is one, makes the buffer too small.
int main(int count, char **words) {
    int ends[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR}, sizeof(struct timeval));
    struct pollfd polled = {ends[0], POLLIN};
    size_t wanted = count > 2 ? 2 : 1;
    if (!strcmp(words[1], "read"))
        assert(__read_chk(ends[0], &byte, wanted, sizeof byte) == -1);
    else if (!strcmp(words[1], "recv"))
        assert(__recv_chk(ends[0], &byte, wanted, sizeof byte, 0) == -1);
    else if (!strcmp(words[1], "recvfrom"))
        assert(__recvfrom_chk(ends[0], &byte, wanted, sizeof byte, 0, NULL, NULL) == -1);
    else if (!strcmp(words[1], "poll"))
        assert(__poll_chk(&polled, wanted, HOUR * 1000, sizeof polled) == 0);
    else if (!strcmp(words[1], "ppoll"))
        assert(__ppoll_chk(&polled, wanted, &(struct timespec){HOUR}, NULL, sizeof polled) == 0);
    else {
        signal(SIGUSR1, on_signal);
        for (int i = 0; i < 3; i++)
            say("working\n"), usleep(1);
    }
    return 0;
}
