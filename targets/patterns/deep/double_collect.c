// An audit reads two accounts one at a time, and trusts the sum once it has read the same values twice. Money
// that moves there, back and there again fools it, if each move falls between two reads: five pauses. The
// repair also counts the moves.
#include "../pattern.h"

enum { TOTAL = 100, AMOUNT = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct account {
    int balance, moves;
} accounts[2] = {{TOTAL, 0}, {0, 0}};

static void move(int from) {
    pthread_mutex_lock(&lock);
    accounts[from].balance -= AMOUNT;
    accounts[!from].balance += AMOUNT;
#ifdef FIXED
    accounts[0].moves++;
    accounts[1].moves++;
#endif
    pthread_mutex_unlock(&lock);
}

static struct account look_at(int which) {
    pthread_mutex_lock(&lock);
    struct account seen = accounts[which];
    pthread_mutex_unlock(&lock);
    return seen;
}

static bool is_unchanged(int which, struct account before) {
    struct account now = look_at(which);
    return now.balance == before.balance && now.moves == before.moves;
}

static void audit(void) {
    struct account first, second;
    do {
        first = look_at(0);
        second = look_at(1);
    } while (!is_unchanged(0, first) || !is_unchanged(1, second));
    assert(first.balance + second.balance == TOTAL);
}

static void trade(void) {
    move(0);
    move(1);
    move(0);
}

int main(void) {
    run_threads(2, audit, trade);
}
