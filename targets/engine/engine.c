#include "engine.h"

#include <jostle/annotations.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "pool.h"
#include "variable.h"
#include "workers.h"

struct engine {
    struct workers workers;
    struct pool operators, tasks;
    pthread_mutex_t push_lock; // Puts tasks in the same order on every variable.
};

struct engine_operator {
    struct operation operation; // Names each variable once.
    bool temporary;
    struct task *deletion; // Made in advance, so that deleting cannot fail. A temporary operator has none.
};

// One run of an operator, or one deletion. It is ready when all of its claims are granted.
struct task {
    struct job job;
    struct engine *engine;
    struct engine_operator *op;
    unsigned long op_ticket;
    struct completion *completion;
    void *storage; // Of a variable to delete.
    atomic_size_t ungranted;
    size_t claim_count;
    struct claim claims[OPERATION_MAX_USES];
};

struct engine *engine_create(void) {
    struct engine *engine = malloc(sizeof *engine);
    if (!engine)
        return NULL;
    workers_init(&engine->workers);
    pool_init(&engine->operators, sizeof(struct engine_operator));
    pool_init(&engine->tasks, sizeof(struct task));
    pthread_mutex_init(&engine->push_lock, NULL);
    return engine;
}

void engine_destroy(struct engine *engine) {
    workers_stop(&engine->workers);
    workers_destroy(&engine->workers);
    pool_destroy(&engine->operators);
    pool_destroy(&engine->tasks);
    pthread_mutex_destroy(&engine->push_lock);
    free(engine);
}

int engine_start(struct engine *engine, size_t worker_count) {
    return workers_start(&engine->workers, worker_count);
}

int engine_stop(struct engine *engine) {
    return workers_stop(&engine->workers);
}

int engine_wait(struct engine *engine) {
    return workers_wait(&engine->workers);
}

static struct task *create_task(struct engine *engine) {
    struct task *task = pool_acquire(&engine->tasks);
    if (task)
        *task = (struct task){.engine = engine};
    return task;
}

static void add_claim(struct task *task, struct variable *variable, bool writes) {
    task->claims[task->claim_count++] = (struct claim){.variable = variable, .writes = writes, .task = task};
}

static void count_grants(struct claim *granted) {
    for (struct claim *next; granted; granted = next) {
        next = granted->next;
        struct task *task = granted->task;
        if (atomic_fetch_sub(&task->ungranted, 1) == 1)
            workers_add(&task->engine->workers, &task->job);
    }
}

static void submit(struct engine *engine, struct task *task, void (*run)(struct job *)) {
    size_t claim_count = task->claim_count; // After its last claim, the task may be gone.
    task->job.run = run;
    atomic_init(&task->ungranted, claim_count);
    workers_expect(&engine->workers);
    pthread_mutex_lock(&engine->push_lock);
    for (size_t i = 0; i < claim_count; i++)
        count_grants(variable_claim(&task->claims[i]));
    pthread_mutex_unlock(&engine->push_lock);
    workers_wake(&engine->workers);
}

// Lets the task's successors run, and frees it.
static void release_variables(struct task *task) {
    for (size_t i = 0; i < task->claim_count; i++)
        count_grants(variable_release(&task->claims[i]));
    pool_release(&task->engine->tasks, task);
}

static void destroy_operator(struct engine *engine, struct engine_operator *op) {
    free(op->operation.argument);
    pool_release(&engine->operators, op);
}

static bool is_temporary(const struct engine_operator *op, unsigned long ticket) {
    JOSTLE_POOL_USE(op, ticket);
    return op->temporary;
}

static void complete_operator(struct task *task) {
    struct engine *engine = task->engine;
    struct engine_operator *op = task->op;
    unsigned long ticket = task->op_ticket;
    struct completion *completion = task->completion;
#if defined(FIXED) || defined(FIXED_OPERATOR)
    bool temporary = is_temporary(op, ticket);
    release_variables(task);
#else
    release_variables(task);
    bool temporary = is_temporary(op, ticket);
#endif
    if (temporary)
        destroy_operator(engine, op);
    workers_wake(&engine->workers);
    if (completion) {
        JOSTLE_ONCE_FIRE(completion);
        completion->fire(completion);
    }
}

static void run_operator(struct job *job) {
    struct task *task = (struct task *)job;
    JOSTLE_POOL_USE(task->op, task->op_ticket);
    task->op->operation.run(task->op->operation.argument);
    complete_operator(task);
}

static void run_operator_deletion(struct job *job) {
    struct task *task = (struct task *)job;
    struct engine *engine = task->engine;
    destroy_operator(engine, task->op);
    release_variables(task);
    workers_wake(&engine->workers);
}

static void run_variable_deletion(struct job *job) {
    struct task *task = (struct task *)job;
    struct variable *variable = task->claims[0].variable;
    free(task->storage);
    release_variables(task);
    variable_destroy(variable);
    free(variable);
}

struct variable *engine_new_variable(struct engine *engine) {
    struct variable *variable = malloc(sizeof *variable);
    struct task *deletion = variable ? create_task(engine) : NULL;
    if (!deletion) {
        free(variable);
        return NULL;
    }
    variable_init(variable);
    variable->deletion = deletion;
    return variable;
}

void engine_delete_variable(struct engine *engine, struct variable *variable, void *storage) {
    struct task *task = variable->deletion;
    task->storage = storage;
    add_claim(task, variable, true);
    submit(engine, task, run_variable_deletion);
}

// A task that claimed one variable twice could wait for itself.
static void merge_use(struct operation *operation, struct variable_use use) {
    for (size_t i = 0; i < operation->use_count; i++) {
        if (operation->uses[i].variable == use.variable) {
            operation->uses[i].writes |= use.writes;
            return;
        }
    }
    operation->uses[operation->use_count++] = use;
}

static struct engine_operator *create_operator(struct engine *engine, const struct operation *operation,
                                               bool temporary) {
    struct engine_operator *op = pool_acquire(&engine->operators);
    if (!op) {
        free(operation->argument);
        return NULL;
    }
    *op = (struct engine_operator){.operation = {.run = operation->run, .argument = operation->argument},
                                   .temporary = temporary};
    for (size_t i = 0; i < operation->use_count; i++)
        merge_use(&op->operation, operation->uses[i]);
    return op;
}

struct engine_operator *engine_new_operator(struct engine *engine, const struct operation *operation) {
    struct engine_operator *op = create_operator(engine, operation, false);
    if (op && !(op->deletion = create_task(engine))) {
        destroy_operator(engine, op);
        return NULL;
    }
    return op;
}

bool engine_push(struct engine *engine, struct engine_operator *op, struct completion *completion) {
    struct task *task = create_task(engine);
    if (!task)
        return false;
    task->op = op;
    task->op_ticket = JOSTLE_POOL_TICKET(op);
    task->completion = completion;
    for (size_t i = 0; i < op->operation.use_count; i++)
        add_claim(task, op->operation.uses[i].variable, op->operation.uses[i].writes);
    if (completion)
        JOSTLE_ONCE_EXPECT(completion);
    submit(engine, task, run_operator);
    return true;
}

void engine_delete_operator(struct engine *engine, struct engine_operator *op) {
    struct task *task = op->deletion;
    task->op = op;
    for (size_t i = 0; i < op->operation.use_count; i++)
        add_claim(task, op->operation.uses[i].variable, true);
    submit(engine, task, run_operator_deletion);
}

bool engine_push_once(struct engine *engine, const struct operation *operation,
                      struct completion *completion) {
    struct engine_operator *op = create_operator(engine, operation, true);
    if (!op)
        return false;
    if (engine_push(engine, op, completion))
        return true;
    destroy_operator(engine, op);
    return false;
}
