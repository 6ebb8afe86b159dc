#include "runtime/process/confine.h"

#include "runtime/base/base.h"
#include "runtime/base/proc.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define MORE_MEMORY (UINT64_C(3) << 29)

// Landlock's numbers, which older kernel headers lack.
enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF, ASK_VERSION = 1, PATH_BENEATH = 1 };
enum { WRITE_FILE = 1 << 1, MAKE_AND_REMOVE = 0x1FF0, MOVE = 1 << 13, TRUNCATE = 1 << 14 };

static void allow_writes(long ruleset, const char *path, uint64_t access) {
    struct __attribute__((packed)) {
        uint64_t access;
        int32_t fd;
    } rule = {access, (int32_t)SYS(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC)};
    machine_syscall(ADD_RULE, ruleset, PATH_BENEATH, (long)&rule, 0, 0, 0);
    SYS(close, rule.fd);
}

static bool confine_writes(const char *folder) {
    long version = machine_syscall(CREATE_RULESET, 0, 0, ASK_VERSION, 0, 0, 0);
    uint64_t access =
        WRITE_FILE | MAKE_AND_REMOVE | (version >= 2 ? MOVE : 0) | (version >= 3 ? TRUNCATE : 0);
    long ruleset = machine_syscall(CREATE_RULESET, (long)&access, sizeof access, 0, 0, 0, 0);
    if (ruleset < 0)
        return false;
    allow_writes(ruleset, folder, access);
    allow_writes(ruleset, "/dev/null", WRITE_FILE);
    allow_writes(ruleset, "/proc/self/mem", WRITE_FILE); // for breakpoints
    bool holds = machine_syscall(RESTRICT_SELF, ruleset, 0, 0, 0, 0, 0) == 0;
    SYS(close, ruleset);
    return holds;
}

// Root could otherwise make a device in its own folder, and write to the disk through that.
static void drop_capabilities(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    SYS(capget, &header, held);
    uint32_t kept = held[0].effective & 1u << CAP_DAC_READ_SEARCH;
    SYS(capset, &header, ((struct __user_cap_data_struct[_LINUX_CAPABILITY_U32S_3]){{kept, kept, 0}}));
}

// A huge request then fails at once, instead of filling the machine.
static void confine_memory(void) {
    char text[32];
    proc_read("/proc/self/statm", text, sizeof text);
    uint64_t pages = proc_first_number(text);
    uint64_t limit = pages * getauxval(AT_PAGESZ) + MORE_MEMORY;
    if (pages)
        SYS(prlimit64, 0, RLIMIT_AS, ((uint64_t[]){limit, limit}), NULL);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(value, then_skip, else_skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ANSWER(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE ANSWER(EPERM)
#define NEVER_CALL(name) IF_EQUAL(SYS_##name, 0, 1), REFUSE
#define ONLY_ON(name, index, value) \
    IF_EQUAL(SYS_##name, 0, 4), LOAD(args[index]), IF_EQUAL(value, 0, 1), ALLOW, REFUSE
#define NOT_WITH(name, index, bits)                                                                          \
    IF_EQUAL(SYS_##name, 0, 4), LOAD(args[index]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, 1), REFUSE, \
        ALLOW
#define OPENS_TO_WRITE (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)

// The calls from this number on are newer than the rules below. libc falls back on the older ones.
enum { FIRST_UNKNOWN_CALL = 452, OPENAT2 = 437 };

static bool install(struct sock_filter *rules, size_t count) {
    struct sock_fprog program = {(unsigned short)count, rules};
    return SYS(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

static bool confine_calls(void) {
    uint32_t self = (uint32_t)SYS(getpid);
    // clang-format off
    struct sock_filter rules[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_UNKNOWN_CALL, 0, 1), ANSWER(ENOSYS),
        NEVER_CALL(execve), NEVER_CALL(execveat), NEVER_CALL(socket), NEVER_CALL(connect), NEVER_CALL(bind),
        NEVER_CALL(tkill), NEVER_CALL(rt_sigqueueinfo), NEVER_CALL(pidfd_open), NEVER_CALL(pidfd_send_signal),
        NEVER_CALL(ptrace), NEVER_CALL(process_vm_writev), NEVER_CALL(setpriority), NEVER_CALL(ioprio_set),
        NEVER_CALL(sched_setscheduler), NEVER_CALL(sched_setparam), NEVER_CALL(sched_setattr),
        NEVER_CALL(shmget), NEVER_CALL(shmctl), NEVER_CALL(shmat), NEVER_CALL(semget), NEVER_CALL(semctl),
        NEVER_CALL(semop), NEVER_CALL(semtimedop), NEVER_CALL(msgget), NEVER_CALL(msgctl), NEVER_CALL(msgsnd),
        NEVER_CALL(msgrcv), NEVER_CALL(mq_open), NEVER_CALL(mq_unlink), NEVER_CALL(add_key),
        NEVER_CALL(request_key), NEVER_CALL(keyctl), NEVER_CALL(unshare), NEVER_CALL(setns),
        NEVER_CALL(io_uring_setup), NEVER_CALL(open_by_handle_at), NEVER_CALL(sync), NEVER_CALL(syncfs),
        // Nothing that it writes outlives the run, so it need not wait for the disk.
        IF_EQUAL(SYS_fsync, 1, 0), IF_EQUAL(SYS_fdatasync, 0, 1), ANSWER(0),
        // Landlock does not guard these, and a file's owner needs no capability for them.
        NEVER_CALL(fchmod), NEVER_CALL(fchmodat), NEVER_CALL(fchown), NEVER_CALL(fchownat), NEVER_CALL(truncate),
        NEVER_CALL(utimensat), NEVER_CALL(setxattr), NEVER_CALL(lsetxattr), NEVER_CALL(fsetxattr),
        NEVER_CALL(removexattr), NEVER_CALL(lremovexattr), NEVER_CALL(fremovexattr),
#ifdef SYS_chmod
        NEVER_CALL(chmod), NEVER_CALL(chown), NEVER_CALL(lchown), NEVER_CALL(utime), NEVER_CALL(utimes),
        NEVER_CALL(futimesat),
#endif
        ONLY_ON(kill, 0, self), ONLY_ON(tgkill, 0, self), ONLY_ON(rt_tgsigqueueinfo, 0, self),
        ONLY_ON(prlimit64, 0, 0), ONLY_ON(sched_setaffinity, 0, 0),
        NOT_WITH(socketpair, 1, SOCK_DGRAM), // A datagram can be sent to any address.
        // A descriptor's owner gets signals.
        IF_EQUAL(SYS_fcntl, 0, 5), LOAD(args[1]), IF_EQUAL(F_SETOWN, 1, 0), IF_EQUAL(F_SETOWN_EX, 0, 1), REFUSE,
        ALLOW,
        // Other requests change a terminal, a device or a file system, even through a read-only descriptor.
        IF_EQUAL(SYS_ioctl, 0, 8), LOAD(args[1]), IF_EQUAL(FIOCLEX, 6, 0), IF_EQUAL(FIONCLEX, 5, 0),
        IF_EQUAL(FIONBIO, 4, 0), IF_EQUAL(FIONREAD, 3, 0), IF_EQUAL(TCGETS, 2, 0), IF_EQUAL(TIOCGWINSZ, 1, 0),
        ANSWER(ENOTTY),
        ALLOW,
    };
    // clang-format on
    return install(rules, LENGTH_OF(rules));
}

static bool refuse_all_writes(void) {
    // clang-format off
    struct sock_filter rules[] = {
        LOAD(nr),
        NOT_WITH(openat, 2, OPENS_TO_WRITE), IF_EQUAL(OPENAT2, 0, 1), ANSWER(ENOSYS),
        NEVER_CALL(unlinkat), NEVER_CALL(renameat), NEVER_CALL(renameat2), NEVER_CALL(mkdirat),
        NEVER_CALL(mknodat), NEVER_CALL(linkat), NEVER_CALL(symlinkat),
#ifdef SYS_open
        NOT_WITH(open, 1, OPENS_TO_WRITE), NEVER_CALL(creat), NEVER_CALL(unlink), NEVER_CALL(rename),
        NEVER_CALL(mkdir), NEVER_CALL(rmdir), NEVER_CALL(mknod), NEVER_CALL(link), NEVER_CALL(symlink),
#endif
        ALLOW,
    };
    // clang-format on
    return install(rules, LENGTH_OF(rules));
}

bool confine_to(const char *folder, bool is_strict) {
    SYS(prctl, PR_SET_NO_NEW_PRIVS, 1);
    confine_memory();
    bool writes_are_safe = confine_writes(folder) || !is_strict || refuse_all_writes();
    drop_capabilities();
    return writes_are_safe && confine_calls();
}
