#include "runtime/interpose/descriptors.h"

#include "runtime/levers/syscall.h"
#include "runtime/sched/sched.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { RECENT_INODES = 128 };

static struct {
    struct descriptor {
        bool is_private, is_listener;
        uint16_t tcp_port; // its own, in a private connection
        uint16_t set;      // one more than the epoll set that it was added to while it was external, or 0
    } of[MAX_PRIVATE_DESCRIPTORS];
    int end; // past the highest that has been noted
    // Private pipes and sockets, by which their duplicates are known.
    ino_t inodes[RECENT_INODES];
    unsigned inode_count;
} table;

static struct descriptor *noted(int fd) {
    return fd >= 0 && fd < table.end ? &table.of[fd] : NULL;
}

// Past the limit, this gives an entry that is never read.
static struct descriptor *note(int fd) {
    static struct descriptor unread;
    if (fd >= MAX_PRIVATE_DESCRIPTORS && runtime.result)
        count_loss(LIMIT_PRIVATE_DESCRIPTORS, 1);
    if (fd < 0 || fd >= MAX_PRIVATE_DESCRIPTORS)
        return &unread;
    table.end = fd < table.end ? table.end : fd + 1;
    return &table.of[fd];
}

static ino_t inode_of(int fd) {
    struct stat status = {0};
    SYS(fstat, fd, &status);
    return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void make_private(int fd) {
    note(fd)->is_private = true;
    ino_t inode = inode_of(fd);
    if (inode)
        table.inodes[table.inode_count++ % RECENT_INODES] = inode;
}

void descriptor_note_closed(int fd) {
    if (noted(fd))
        *noted(fd) = (struct descriptor){0};
}

// The number may have been another descriptor's, which libc closed out of our sight.
static int note_new(int fd, bool is_private) {
    descriptor_note_closed(fd);
    if (fd >= 0 && is_private)
        make_private(fd);
    return fd;
}

static bool is_private(int fd) {
    if (noted(fd) && noted(fd)->is_private)
        return true;
    ino_t inode = table.inode_count ? inode_of(fd) : 0;
    for (unsigned i = 0; inode && i < RECENT_INODES; i++)
        if (table.inodes[i] == inode)
            return true;
    return false;
}

bool descriptor_is_external(int fd) {
    if (fd < 0)
        return false;
    if (!is_private(fd))
        return true;
    for (int member = 0; member < table.end; member++)
        if (table.of[member].set == fd + 1 && !table.of[member].is_private)
            return true;
    return false;
}

static int note_pair(int status, const int *ends) {
    for (int i = 0; status == 0 && i < 2; i++)
        note_new(ends[i], true);
    return status;
}

EXPORT int pipe(int ends[2]) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_pair(REAL(pipe)(ends), ends);
}

EXPORT int pipe2(int ends[2], int flags) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_pair(REAL(pipe2)(ends, flags), ends);
}

EXPORT int socketpair(int domain, int type, int protocol, int ends[2]) {
    return syscall_fails(EMFILE, CALLER) ? -1
                                         : note_pair(REAL(socketpair)(domain, type, protocol, ends), ends);
}

EXPORT int socket(int domain, int type, int protocol) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_new(REAL(socket)(domain, type, protocol), false);
}

EXPORT int eventfd(unsigned count, int flags) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_new(REAL(eventfd)(count, flags), true);
}

EXPORT int epoll_create(int size) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_new(REAL(epoll_create)(size), true);
}

EXPORT int epoll_create1(int flags) {
    return syscall_fails(EMFILE, CALLER) ? -1 : note_new(REAL(epoll_create1)(flags), true);
}

// A socket is often added before it is connected, so a set is external only while some member is.
EXPORT int epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    if (operation == EPOLL_CTL_ADD && noted(set) && descriptor_is_external(fd)) {
        bool can_follow = fd < MAX_PRIVATE_DESCRIPTORS && !note(fd)->set && !note(fd)->is_private;
        if (can_follow)
            note(fd)->set = (uint16_t)(set + 1);
        else
            noted(set)->is_private = false;
    } else if (operation == EPOLL_CTL_DEL && noted(fd) && noted(fd)->set == set + 1) {
        noted(fd)->set = 0;
    }
    return REAL(epoll_ctl)(set, operation, fd, event);
}

union address {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static union address own_address(int fd) {
    union address address;
    fill_bytes(&address, 0, sizeof address);
    SYS(getsockname, fd, &address, &(socklen_t){sizeof address});
    return address;
}

// 0 unless the address is on the loopback interface, or stands for all of them.
static uint16_t loopback_port(const union address *address) {
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    bool is_v6 = address->any.sa_family == AF_INET6;
    if (is_v6 && !IN6_IS_ADDR_V4MAPPED(v6))
        return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_UNSPECIFIED(v6) ? address->v6.sin6_port : 0;
    uint32_t host = ntohl(is_v6 ? v6->s6_addr32[3] : address->v4.sin_addr.s_addr);
    bool is_loopback = host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || host == INADDR_ANY;
    return (is_v6 || address->any.sa_family == AF_INET) && is_loopback ? address->v4.sin_port : 0;
}

static bool is_same_place(const union address *one, const union address *other) {
    if (one->any.sa_family != AF_UNIX || other->any.sa_family != AF_UNIX)
        return loopback_port(one) && loopback_port(one) == loopback_port(other);
    const char *path = one->local.sun_path, *other_path = other->local.sun_path;
    return *path == *other_path && text_is(path + 1, other_path + 1); // An abstract name starts with a zero.
}

EXPORT int listen(int fd, int backlog) {
    int status = REAL(listen)(fd, backlog);
    if (status == 0)
        note(fd)->is_listener = true;
    return status;
}

static void note_connection(int fd) {
    union address own = own_address(fd);
    make_private(fd);
    note(fd)->tcp_port = loopback_port(&own);
}

// Anyone may connect to a listening socket. Once the process itself has, it is taken to be its own client.
EXPORT int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t size) {
    int status = REAL(connect)(fd, peer, size);
    if (!scheduled_thread() || (status != 0 && errno != EINPROGRESS))
        return status;
    union address wanted;
    fill_bytes(&wanted, 0, sizeof wanted);
    copy_bytes(&wanted, peer.__sockaddr__, size < sizeof wanted ? size : sizeof wanted - 1);
    for (int listener = 0; listener < table.end; listener++) {
        if (!table.of[listener].is_listener)
            continue;
        union address offered = own_address(listener);
        if (is_same_place(&wanted, &offered)) {
            table.of[listener].is_private = true;
            note_connection(fd);
            sched_attend();
        }
    }
    return status;
}

static bool comes_from_this_process(int fd) {
    union address peer;
    fill_bytes(&peer, 0, sizeof peer);
    SYS(getpeername, fd, &peer, &(socklen_t){sizeof peer});
    struct ucred credentials = {0};
    if (peer.any.sa_family == AF_UNIX)
        return SYS(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials}) ==
                   0 &&
               credentials.pid == SYS(getpid);
    for (int other = 0; loopback_port(&peer) && other < table.end; other++)
        if (table.of[other].tcp_port == loopback_port(&peer))
            return true;
    return false;
}

int descriptor_note_accepted(int listener, int fd) {
    note_new(fd, false);
    if (fd >= 0 && scheduled_thread() && is_private(listener) && comes_from_this_process(fd))
        note_connection(fd);
    return fd;
}

// TCP may hold data back until the last was acknowledged, and delay the acknowledgement in real time.
static bool tcp_is_busy(void) {
    for (int fd = 0; fd < table.end; fd++)
        if (table.of[fd].tcp_port)
            SYS(setsockopt, fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    for (int fd = 0; fd < table.end; fd++) {
        struct tcp_info info = {0};
        int unsent = 0;
        if (!table.of[fd].tcp_port ||
            SYS(getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}))
            continue;
        SYS(ioctl, fd, TIOCOUTQ, &unsent);
        if (info.tcpi_state != TCP_CLOSE && (info.tcpi_unacked || unsent))
            return true;
    }
    return false;
}
REGISTER(has_data_in_transit, tcp_is_busy);
