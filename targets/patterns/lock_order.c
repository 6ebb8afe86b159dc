// A transfer locks its source and then its destination. One transfer goes against all the others.
#include "pattern.h"

static struct account {
    pthread_mutex_t lock;
    int balance;
} accounts[2] = {{.lock = PTHREAD_MUTEX_INITIALIZER}, {.lock = PTHREAD_MUTEX_INITIALIZER}};

static void transfer(struct account *from, struct account *to) {
#ifdef FIXED
    struct account *first = from < to ? from : to, *second = from < to ? to : from;
#else
    struct account *first = from, *second = to;
#endif
    pthread_mutex_lock(&first->lock);
    pthread_mutex_lock(&second->lock);
    from->balance--;
    to->balance++;
    pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
}

static void pay(void) {
    transfer(&accounts[0], &accounts[1]);
}

static void refund(void) {
    transfer(&accounts[1], &accounts[0]);
}

int main(int argc, char **argv) {
    int count = thread_count(argc, argv);
    run_threads(count, pay, refund);
    assert(accounts[1].balance == count - 2);
}
