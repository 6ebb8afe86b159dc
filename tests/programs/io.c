// Correct uses of pipes, sockets, polling and child processes.
#include "common/scenario.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

static int ends[2];
static char block[1 << 18];

static void *send_bytes(void *count) {
    CHECK(write(ends[1], block, (size_t)count) == (ssize_t)count);
    close(ends[1]);
    return NULL;
}

static void expect_bytes(int fd, size_t count) {
    static char buffer[1 << 16];
    for (ssize_t got; (got = read(fd, buffer, sizeof buffer)); count -= (size_t)got)
        CHECK(got > 0);
    CHECK(count == 0);
    close(fd);
}

static void more_than_a_pipe_holds(void) {
    for (int is_socket = 0; is_socket < 2; is_socket++) {
        CHECK((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
        pthread_t sender = spawn(send_bytes, (void *)sizeof block);
        expect_bytes(ends[0], sizeof block);
        join(sender);
    }
}

static int await_readable(int way, int fd, int milliseconds) {
    struct pollfd one = {fd, POLLIN, 0};
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    struct epoll_event event = {.events = EPOLLIN};
    sigset_t none;
    sigemptyset(&none);
    fd_set set = {0};
    FD_SET(fd, &set);
    int epoll = epoll_create1(0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0);
    int ready = way == 0   ? poll(&one, 1, milliseconds)
                : way == 1 ? ppoll(&one, 1, &span, &none)
                : way == 2
                    ? select(fd + 1, &set, NULL, NULL, &(struct timeval){span.tv_sec, span.tv_nsec / 1000})
                : way == 3 ? pselect(fd + 1, &set, NULL, NULL, &span, &none)
                : way == 4 ? epoll_wait(epoll, &event, 1, milliseconds)
                           : epoll_pwait(epoll, &event, 1, milliseconds, &none);
    close(epoll);
    return ready;
}

static void polling_forms(void) {
    for (int way = 0; way < 6; way++) {
        CHECK(pipe(ends) == 0);
        int64_t began = now_ms(CLOCK_MONOTONIC);
        CHECK(await_readable(way, ends[0], 5) == 0 && now_ms(CLOCK_MONOTONIC) >= began + 5);
        pthread_t sender = spawn(send_bytes, (void *)1);
        CHECK(await_readable(way, ends[0], LONG_MS) == 1);
        expect_bytes(ends[0], 1);
        join(sender);
    }
}

static void *count_up(void *unused) {
    CHECK(eventfd_write(ends[0], 7) == 0);
    return unused;
}

static void event_descriptor(void) {
    uint64_t value = 0;
    ends[0] = eventfd(0, 0);
    pthread_t writer = spawn(count_up, NULL);
    CHECK(read(ends[0], &value, sizeof value) == sizeof value && value == 7);
    join(writer);
}

static void *connect_and_send(void *address) {
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(ends[1] >= 0 && connect(ends[1], address, sizeof(struct sockaddr_in)) == 0);
    return send_bytes((void *)100);
}

static void own_loopback_server(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(server >= 0 && bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    CHECK(getsockname(server, (void *)&address, &(socklen_t){sizeof address}) == 0);
    pthread_t client = spawn(connect_and_send, &address);
    expect_bytes(accept(server, NULL, NULL), 100);
    join(client);
}

static void receive_timeout(void) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval));
    CHECK(recv(ends[0], block, 1, 0) == -1 && errno == EAGAIN);
}

static void blocked_inside_libc(void) {
    CHECK(pipe(ends) == 0);
    FILE *stream = fdopen(ends[0], "r");
    CHECK(stream);
    pthread_t sender = spawn(send_bytes, (void *)1);
    CHECK(fgetc(stream) == 0);
    join(sender);
    fclose(stream);
}

static void *print(void *unused) {
    printf("%d\n", 1);
    return unused;
}

static void printing(void) {
    together(3, print);
}

static void *start_child(void *way) {
    char *command[] = {"true", NULL};
    pid_t child = -1;
    if (way)
        CHECK(posix_spawnp(&child, "true", NULL, NULL, command, environ) == 0);
    else if ((child = fork()) == 0)
        _exit(usleep(1000));
    reap(child);
    return NULL;
}

static void children(void) {
    together(2, start_child);
}

static void new_session(void) {
    CHECK(setsid() == getpid());
}

const struct scenario scenarios[] = {SCENARIO(more_than_a_pipe_holds),
                                     SCENARIO(polling_forms),
                                     SCENARIO(event_descriptor),
                                     SCENARIO(own_loopback_server),
                                     SCENARIO(receive_timeout),
                                     SCENARIO(blocked_inside_libc),
                                     SCENARIO(printing),
                                     SCENARIO(children),
                                     SCENARIO(new_session),
                                     {0}};
