// Every call on a text takes its lock, but a copy is two calls, and so is a change. The copy overruns only if
// the text is emptied between its two, and is not filled again until after them: two pauses.
#include "../pattern.h"

#include <string.h>

static struct {
    pthread_mutex_t lock;
    size_t length;
    char letters[16];
} text = {PTHREAD_MUTEX_INITIALIZER, 5, "first"};

static size_t get_length(void) {
    pthread_mutex_lock(&text.lock);
    size_t length = text.length;
    pthread_mutex_unlock(&text.lock);
    return length;
}

static void get_letters(char *to, size_t count) {
    pthread_mutex_lock(&text.lock);
#ifdef FIXED
    count = count < text.length ? count : text.length;
#endif
    assert(count <= text.length);
    memcpy(to, text.letters, count);
    pthread_mutex_unlock(&text.lock);
}

static void erase(void) {
    pthread_mutex_lock(&text.lock);
    text.length = 0;
    pthread_mutex_unlock(&text.lock);
}

static void append(const char *letters) {
    pthread_mutex_lock(&text.lock);
    memcpy(text.letters + text.length, letters, strlen(letters));
    text.length += strlen(letters);
    pthread_mutex_unlock(&text.lock);
}

static void copy(void) {
    char own[sizeof text.letters];
    get_letters(own, get_length());
}

static void change(void) {
    erase();
    append("second");
}

int main(void) {
    run_threads(2, copy, change);
}
