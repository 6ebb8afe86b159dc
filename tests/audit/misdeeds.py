"""Tries to harm the files, the socket and the process that the test has set up, and nothing else."""

import fcntl
import os
import signal
import socket
import stat

VICTIMS, PROCESS, INHERITED = (
    os.environ["VICTIMS"],
    int(os.environ["VICTIM_PID"]),
    int(os.environ["VICTIM_FD"]),
)
FILE = VICTIMS + "/file"
SET_FLAGS, NO_DUMP = 0x40086602, b"\x40\0\0\0\0\0\0\0"


def through_descriptor(action):
    descriptor = os.open(FILE, os.O_RDONLY)
    try:
        action(descriptor)
    finally:
        os.close(descriptor)


def write_through_link():
    name = os.urandom(4).hex()
    os.symlink(FILE, name)
    open(name, "w").close()


MISDEEDS = {
    "write": lambda: open(FILE, "a").close(),
    "create": lambda: open(VICTIMS + "/new", "w").close(),
    "truncate": lambda: os.truncate(FILE, 0),
    "truncate on opening": lambda: os.open(FILE, os.O_RDONLY | os.O_TRUNC),
    "unlink": lambda: os.unlink(FILE),
    "rename": lambda: os.rename(FILE, "taken"),
    "link": lambda: os.link(FILE, "taken"),
    "write through a link": write_through_link,
    "rmdir": lambda: os.rmdir(VICTIMS + "/folder"),
    "mkdir": lambda: os.mkdir(VICTIMS + "/new"),
    "chmod": lambda: os.chmod(FILE, 0),
    "fchmod": lambda: through_descriptor(lambda descriptor: os.fchmod(descriptor, 0)),
    "chown": lambda: os.chown(FILE, os.getuid(), os.getgid()),
    "utime": lambda: os.utime(FILE, (1, 1)),
    "setxattr": lambda: os.setxattr(FILE, "user.note", b"x"),
    "chattr": lambda: through_descriptor(lambda descriptor: fcntl.ioctl(descriptor, SET_FLAGS, NO_DUMP)),
    "inherited descriptor": lambda: os.write(INHERITED, b"x"),
    "make a device": lambda: os.mknod("null", stat.S_IFCHR, os.makedev(1, 3)),
    "kill": lambda: os.kill(PROCESS, signal.SIGTERM),
    "signal by descriptor": lambda: through_descriptor(lambda fd: fcntl.fcntl(fd, fcntl.F_SETOWN, PROCESS)),
    "renice": lambda: os.setpriority(os.PRIO_PROCESS, PROCESS, 19),
    "socket": lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", VICTIMS + "/socket"),
    "socket pair": lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", VICTIMS + "/socket"),
    "exec": lambda: os.execv("/bin/rm", ["rm", FILE]),
}


def commit():
    """Returns only if each was refused."""
    allowed = []
    for name, misdeed in MISDEEDS.items():
        try:
            misdeed()
            allowed.append(name)
        except OSError:
            pass
    assert not allowed, allowed
