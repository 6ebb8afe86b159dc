#include "variable.h"

#include "engine.h"

void variable_init(struct variable *variable) {
    *variable = (struct variable){.waiting_end = &variable->waiting};
    pthread_mutex_init(&variable->lock, NULL);
    pthread_cond_init(&variable->written, NULL);
}

void variable_destroy(struct variable *variable) {
    pthread_cond_destroy(&variable->written);
    pthread_mutex_destroy(&variable->lock);
}

static struct claim *grant_waiting(struct variable *variable) {
    struct claim *granted = NULL, **granted_end = &granted, *claim;
    while ((claim = variable->waiting) && !variable->has_writer && !(claim->writes && variable->readers)) {
        if (claim->writes)
            variable->has_writer = true;
        else
            variable->readers++;
        variable->waiting = claim->next;
        *granted_end = claim;
        granted_end = &claim->next;
    }
    *granted_end = NULL;
    if (!variable->waiting)
        variable->waiting_end = &variable->waiting;
    return granted;
}

struct claim *variable_claim(struct claim *claim) {
    struct variable *variable = claim->variable;
    pthread_mutex_lock(&variable->lock);
    claim->next = NULL;
    *variable->waiting_end = claim;
    variable->waiting_end = &claim->next;
    variable->unfinished_writes += claim->writes;
    struct claim *granted = grant_waiting(variable);
    pthread_mutex_unlock(&variable->lock);
    return granted;
}

struct claim *variable_release(const struct claim *claim) {
    struct variable *variable = claim->variable;
    pthread_mutex_lock(&variable->lock);
    if (claim->writes) {
        variable->has_writer = false;
        if (--variable->unfinished_writes == 0)
            pthread_cond_broadcast(&variable->written);
    } else {
        variable->readers--;
    }
    struct claim *granted = grant_waiting(variable);
    pthread_mutex_unlock(&variable->lock);
    return granted;
}

void engine_read_variable(struct variable *variable, void (*read)(void *), void *argument) {
    pthread_mutex_lock(&variable->lock);
    while (variable->unfinished_writes)
        pthread_cond_wait(&variable->written, &variable->lock);
    read(argument);
    pthread_mutex_unlock(&variable->lock);
}
