#include "runtime/process/confine.h"

#include "runtime/base/base.h"
#include "runtime/base/proc.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>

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

static void confine_writes(const char *folder) {
    long version = machine_syscall(CREATE_RULESET, 0, 0, ASK_VERSION, 0, 0, 0);
    uint64_t access =
        WRITE_FILE | MAKE_AND_REMOVE | (version >= 2 ? MOVE : 0) | (version >= 3 ? TRUNCATE : 0);
    long ruleset = machine_syscall(CREATE_RULESET, (long)&access, sizeof access, 0, 0, 0, 0);
    if (ruleset < 0)
        return;
    allow_writes(ruleset, folder, access);
    allow_writes(ruleset, "/dev/null", WRITE_FILE);
    allow_writes(ruleset, "/proc/self/mem", WRITE_FILE); // for breakpoints
    machine_syscall(RESTRICT_SELF, ruleset, 0, 0, 0, 0, 0);
    SYS(close, ruleset);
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
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define NEVER_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), REFUSE
#define ONLY_ON(name, first)                                           \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 4), LOAD(args), \
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, 1), ALLOW, REFUSE

static bool confine_calls(void) {
    uint32_t self = (uint32_t)SYS(getpid);
    // clang-format off
    struct sock_filter rules[] = {
        LOAD(nr),
        NEVER_CALL(execve), NEVER_CALL(execveat), NEVER_CALL(socket), NEVER_CALL(connect), NEVER_CALL(bind),
        NEVER_CALL(tkill), NEVER_CALL(rt_sigqueueinfo), NEVER_CALL(pidfd_open),
        NEVER_CALL(ptrace), NEVER_CALL(process_vm_writev), NEVER_CALL(setpriority), NEVER_CALL(ioprio_set),
        NEVER_CALL(sched_setscheduler), NEVER_CALL(sched_setparam), NEVER_CALL(sched_setattr),
        NEVER_CALL(shmget), NEVER_CALL(shmctl), NEVER_CALL(semget), NEVER_CALL(semctl), NEVER_CALL(msgget),
        NEVER_CALL(msgctl), NEVER_CALL(mq_open), NEVER_CALL(mount), NEVER_CALL(umount2), NEVER_CALL(swapon),
        NEVER_CALL(swapoff), NEVER_CALL(reboot), NEVER_CALL(settimeofday), NEVER_CALL(clock_settime),
        NEVER_CALL(clock_adjtime), NEVER_CALL(adjtimex), NEVER_CALL(sethostname), NEVER_CALL(setdomainname),
        NEVER_CALL(init_module), NEVER_CALL(finit_module), NEVER_CALL(delete_module),
        NEVER_CALL(io_uring_setup),
        ONLY_ON(kill, self), ONLY_ON(tgkill, self), ONLY_ON(rt_tgsigqueueinfo, self), ONLY_ON(prlimit64, 0),
        ONLY_ON(sched_setaffinity, 0),
        ALLOW,
    };
    // clang-format on
    struct sock_fprog program = {LENGTH_OF(rules), rules};
    return SYS(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0;
}

bool confine_to(const char *folder) {
    SYS(prctl, PR_SET_NO_NEW_PRIVS, 1);
    confine_memory();
    confine_writes(folder);
    return confine_calls();
}
