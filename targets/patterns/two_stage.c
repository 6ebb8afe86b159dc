// Writers update a table and then its index, each under its own lock. The reader fails only if it comes
// after some first stage and before every second.
#include "pattern.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, index_lock = PTHREAD_MUTEX_INITIALIZER;
static bool in_table, in_index;

static void update_index(void) {
    pthread_mutex_lock(&index_lock);
    in_index = true;
    pthread_mutex_unlock(&index_lock);
}

static void insert(void) {
    pthread_mutex_lock(&table_lock);
    in_table = true;
#ifdef FIXED
    update_index();
    pthread_mutex_unlock(&table_lock);
#else
    pthread_mutex_unlock(&table_lock);
    update_index();
#endif
}

static void look_up(void) {
    pthread_mutex_lock(&table_lock);
    bool found = in_table;
    pthread_mutex_unlock(&table_lock);
    if (!found)
        return;
    pthread_mutex_lock(&index_lock);
    assert(in_index);
    pthread_mutex_unlock(&index_lock);
}

int main(int argc, char **argv) {
    run_threads(thread_count(argc, argv), insert, look_up);
}
