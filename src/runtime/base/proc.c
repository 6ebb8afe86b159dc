#include "runtime/base/proc.h"

#include "runtime/base/base.h"

#include <fcntl.h>

void proc_read(const char *path, char *text, size_t capacity) {
    long fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    size_t used = 0;
    for (long size; (size = SYS(read, fd, text + used, capacity - 1 - used)) > 0;)
        used += (size_t)size;
    text[used] = '\0';
    SYS(close, fd);
}

uint64_t proc_first_number(const char *text) {
    uint64_t number = 0;
    while (*text && (*text < '0' || *text > '9'))
        text++;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}
