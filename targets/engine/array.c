#include "array.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct storage {
    struct variable *variable;
    struct engine *engine;
    atomic_size_t references;
    size_t length;
    double values[];
};

struct array {
    struct storage *storage;
};

struct operands {
    struct storage *left, *right, *result;
};

struct executor {
    struct engine_operator *op;
    struct operands operands;
};

static struct storage *retain(struct storage *storage) {
    atomic_fetch_add(&storage->references, 1);
    return storage;
}

static void release(struct storage *storage) {
    if (atomic_fetch_sub(&storage->references, 1) == 1)
        engine_delete_variable(storage->engine, storage->variable, storage);
}

struct array *array_create(struct engine *engine, size_t length, double fill) {
    if (length > PTRDIFF_MAX / sizeof(double))
        return NULL;
    struct array *array = malloc(sizeof *array);
    struct storage *storage = malloc(sizeof *storage + length * sizeof(double));
    struct variable *variable = array && storage ? engine_new_variable(engine) : NULL;
    if (!variable) {
        free(array);
        free(storage);
        return NULL;
    }
    *storage = (struct storage){.variable = variable, .engine = engine, .references = 1, .length = length};
    for (size_t i = 0; i < length; i++)
        storage->values[i] = fill;
    array->storage = storage;
    return array;
}

void array_free(struct array *array) {
    release(array->storage);
    free(array);
}

size_t array_length(const struct array *array) {
    return array->storage->length;
}

struct copy {
    const struct storage *from;
    double *to;
};

static void copy_out(void *argument) {
    const struct copy *copy = argument;
    memcpy(copy->to, copy->from->values, copy->from->length * sizeof(double));
}

void array_read(const struct array *array, double *values) {
    engine_read_variable(array->storage->variable, copy_out, &(struct copy){array->storage, values});
}

static void add(void *argument) {
    const struct operands *operands = argument;
    for (size_t i = 0; i < operands->result->length; i++)
        operands->result->values[i] = operands->left->values[i] + operands->right->values[i];
}

static void multiply(void *argument) {
    const struct operands *operands = argument;
    for (size_t i = 0; i < operands->result->length; i++)
        operands->result->values[i] = operands->left->values[i] * operands->right->values[i];
}

static bool describe(struct operation *operation, void (*run)(void *), struct operands operands) {
    struct operands *argument = malloc(sizeof *argument);
    if (!argument)
        return false;
    *argument = operands;
    *operation = (struct operation){
        .run = run,
        .argument = argument,
        .use_count = 3,
        .uses = {{operands.left->variable, false},
                 {operands.right->variable, false},
                 {operands.result->variable, true}},
    };
    return true;
}

bool array_add(struct array *target, const struct array *source, struct completion *completion) {
    struct operation operation;
    return describe(&operation, add, (struct operands){target->storage, source->storage, target->storage}) &&
           engine_push_once(target->storage->engine, &operation, completion);
}

struct executor *executor_bind(const struct array *input, const struct array *weight, struct array *output) {
    struct executor *executor = malloc(sizeof *executor);
    struct operands operands = {input->storage, weight->storage, output->storage};
    struct operation operation;
    if (!executor || !describe(&operation, multiply, operands) ||
        !(executor->op = engine_new_operator(output->storage->engine, &operation))) {
        free(executor);
        return NULL;
    }
    executor->operands =
        (struct operands){retain(operands.left), retain(operands.right), retain(operands.result)};
    return executor;
}

bool executor_forward(struct executor *executor, struct completion *completion) {
    return engine_push(executor->operands.result->engine, executor->op, completion);
}

void executor_free(struct executor *executor) {
    engine_delete_operator(executor->operands.result->engine, executor->op);
    release(executor->operands.left);
    release(executor->operands.right);
    release(executor->operands.result);
    free(executor);
}
