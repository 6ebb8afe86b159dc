// unwind() runs in a signal handler: no locks, no allocation, no errno.
#include "unwind.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, FRAME_ALIGNMENT = 16 };

// What a function's prologue pushes. It is aligned to its size, so it lies within one page.
struct frame {
    uintptr_t caller;
    uintptr_t return_address;
};

bool unwinder_open(struct unwinder *unwinder) {
    return pipe2(unwinder->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
}

void unwinder_close(struct unwinder *unwinder) {
    close(unwinder->pipe[0]);
    close(unwinder->pipe[1]);
}

// Bypasses libc, whose wrappers set errno and which sanitizers replace with ones that check the buffer.
static long system_call(long number, uintptr_t first, uintptr_t second, uintptr_t third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
}

static bool probe(const struct unwinder *unwinder, uintptr_t address) {
    unsigned char byte;
#ifdef FIXED
    if (system_call(SYS_write, unwinder->pipe[1], address, 1) != 1)
        return false;
    system_call(SYS_read, unwinder->pipe[0], (uintptr_t)&byte, 1);
    return true;
#else
    (void)unwinder;
    return system_call(SYS_mincore, address - address % PAGE_BYTES, 1, (uintptr_t)&byte) == 0;
#endif
}

// An unwinder reads memory that is not its own, so sanitizers have nothing to say about it.
__attribute__((noinline, no_sanitize("address", "thread"))) static struct frame
read_frame(uintptr_t address) {
    const struct frame *frame = (const struct frame *)address;
    return (struct frame){frame->caller, frame->return_address};
}

size_t unwind(const struct unwinder *unwinder, uintptr_t frame_pointer, uintptr_t *addresses, size_t limit) {
    size_t depth = 0;
    while (depth < limit && frame_pointer % FRAME_ALIGNMENT == 0 && probe(unwinder, frame_pointer)) {
        struct frame frame = read_frame(frame_pointer);
        addresses[depth++] = frame.return_address;
        if (frame.caller <= frame_pointer)
            break;
        frame_pointer = frame.caller;
    }
    return depth;
}
