// Two lists with no lock, and no code in common. Any two operations on one list race.
#include <pthread.h>
#include <stdlib.h>

struct node {
    struct node *next;
};

static struct node *volatile left, *volatile right;

#define LIST(list)                                            \
    __attribute__((noinline)) static void push_##list(void) { \
        struct node *node = malloc(sizeof *node);             \
        node->next = list;                                    \
        list = node;                                          \
    }                                                         \
    __attribute__((noinline)) static void pop_##list(void) {  \
        struct node *node = list;                             \
        list = node->next;                                    \
        free(node);                                           \
    }
LIST(left)
LIST(right)

static void *work(void *unused) {
    push_left();
    pop_left();
    push_right();
    pop_right();
    return unused;
}

int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return left || right ? (abort(), 1) : 0;
}
