// Correct programs that wait without blocking.
#include "common/scenario.h"

#include <stdatomic.h>
#include <unistd.h>

static atomic_int turn, next_ticket;
static atomic_bool is_over;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *pass_the_turn(void *unused) {
    turn++;
    return unused;
}

static void on_a_plain_flag(void) {
    pthread_t other = spawn(pass_the_turn, NULL);
    while (!turn)
        continue;
    join(other);
}

static void with_a_system_call(void) {
    pthread_t other = spawn(pass_the_turn, NULL);
    while (!turn)
        getppid();
    join(other);
}

static int read_turn(void) {
    pthread_mutex_lock(&mutex);
    int seen = turn;
    pthread_mutex_unlock(&mutex);
    return seen;
}

// Once one holder of a ticket has been stopped, every later hand-over needs a switch.
static void *queue_by_ticket(void *unused) {
    for (int i = 0; i < 100; i++) {
        for (int ticket = next_ticket++; read_turn() != ticket;)
            continue;
        turn++;
    }
    return unused;
}

static void in_a_convoy(void) {
    together(2, queue_by_ticket);
}

static void *doze(void *unused) {
    while (!is_over)
        usleep(100000);
    return unused;
}

static void *finish_late(void *unused) {
    usleep(10);
    read_turn();
    return pass_the_turn(unused);
}

static void beside_a_sleeper(void) {
    pthread_t sleeper = spawn(doze, NULL), other = spawn(finish_late, NULL);
    usleep(20);
    while (!read_turn())
        continue;
    is_over = true;
    join(other);
    join(sleeper);
}

const struct scenario scenarios[] = {SCENARIO(on_a_plain_flag),
                                     SCENARIO(with_a_system_call),
                                     SCENARIO(in_a_convoy),
                                     SCENARIO(beside_a_sleeper),
                                     {0}};
