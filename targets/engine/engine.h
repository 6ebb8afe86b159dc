// A dependency engine. An operator names the variables that it reads and writes. Worker threads run pushed
// operators in parallel, except that the uses of a variable keep their order around each write.
//
// The bug: a worker looks at its operator once more after releasing the variables. By then another worker may
// have deleted the operator, and a one-shot operator may have taken its slot, which the first worker then
// deletes. With -DFIXED or -DFIXED_OPERATOR, it looks before it releases.
//
// Any thread may call. Whatever returns a pointer or a bool returns NULL or false if memory is short.
#ifndef SPECIMEN_ENGINE_H
#define SPECIMEN_ENGINE_H

#include <stdbool.h>
#include <stddef.h>

enum { ENGINE_MAX_WORKERS = 16, OPERATION_MAX_USES = 4 };

struct engine;
struct variable;
struct engine_operator;

struct operation {
    void (*run)(void *argument);
    void *argument;   // From malloc, or NULL. The engine frees it, even if the call that took it fails.
    size_t use_count; // At least 1. A variable may be named twice.
    struct variable_use {
        struct variable *variable;
        bool writes;
    } uses[OPERATION_MAX_USES];
};

// Fired exactly once, with no lock held, by the thread that ran the operator. The caller keeps it until then.
struct completion {
    void (*fire)(struct completion *self);
};

// A new engine has no workers. Without workers, whoever pushes runs the operator.
struct engine *engine_create(void);
// Stops it first. Every variable and operator must have been deleted.
void engine_destroy(struct engine *engine);

// These three return 0 or an errno value, which is EDEADLK inside a completion.
// EBUSY if it has workers already; EINVAL unless there are 1 to ENGINE_MAX_WORKERS.
int engine_start(struct engine *engine, size_t worker_count);
// Finishes all work, then joins the workers.
int engine_stop(struct engine *engine);
// Waits for all work and its completions.
int engine_wait(struct engine *engine);

struct variable *engine_new_variable(struct engine *engine);
// Waits for the pushed writes, then calls `read`, which must not call the engine.
void engine_read_variable(struct variable *variable, void (*read)(void *), void *argument);
// Once its pushed uses are over, deletes the variable and frees `storage`. Delete its operators first.
void engine_delete_variable(struct engine *engine, struct variable *variable, void *storage);

// An operator that can be pushed many times.
struct engine_operator *engine_new_operator(struct engine *engine, const struct operation *operation);
// `completion` may be NULL. It does not fire if the push fails.
bool engine_push(struct engine *engine, struct engine_operator *op, struct completion *completion);
// Deletes the operator once its pushed runs are over.
void engine_delete_operator(struct engine *engine, struct engine_operator *op);
// Pushes a one-shot operator, which the engine deletes after its run.
bool engine_push_once(struct engine *engine, const struct operation *operation,
                      struct completion *completion);

#endif
