#include "runtime/interpose/entropy.h"

#include "runtime/record/play.h"

#include <sys/random.h>
#include <unistd.h>

static struct random stream;

static void rewind_stream(void) {
    stream.state = hash_word(1);
}
REGISTER(on_run_begin, rewind_stream);

// A run's bytes are its own, or a file that one run names at random would be in the way of the next.
static void choose_key(void) {
    const struct choice *pinned = play_take(CHOICE_RANDOM, 0);
    uint32_t key = pinned ? choice_random_key(pinned) : 0;
    if (!pinned)
        SYS(getrandom, &key, sizeof key, 0);
    runtime.result->random_key = key ? key : 1;
    stream.state = hash_pair(stream.state, runtime.result->random_key);
}

bool entropy_fill(void *to, size_t size) {
    if (!scheduled_thread() || (!to && size))
        return false;
    if (runtime.running && size && !runtime.result->random_key && !runtime_is_first_world())
        choose_key();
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
