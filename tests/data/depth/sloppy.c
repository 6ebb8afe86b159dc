// A library that unlocks its mutex once too often, on every call.
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void reset(void) {
    pthread_mutex_unlock(&mutex);
}
