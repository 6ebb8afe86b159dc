#include "runtime/interpose/entropy.h"

#include "runtime/sched/sched.h"

#include <sys/random.h>
#include <unistd.h>

static struct random stream;

static void rewind_stream(void) {
    stream.state = hash_word(1);
}
REGISTER(on_run_begin, rewind_stream);

bool entropy_fill(void *to, size_t size) {
    if (!scheduled_thread() || (!to && size))
        return false;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = hash_pair(runtime.channel->settings.seed, random_next(&stream));
        copy_bytes((char *)to + at, &word, size - at < 8 ? size - at : 8);
    }
    return true;
}

EXPORT ssize_t getrandom(void *to, size_t size, unsigned flags) {
    return entropy_fill(to, size) ? (ssize_t)size : REAL(getrandom)(to, size, flags);
}

EXPORT int getentropy(void *to, size_t size) {
    return size <= 256 && entropy_fill(to, size) ? 0 : REAL(getentropy)(to, size);
}
