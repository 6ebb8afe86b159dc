// The functions that clang calls before each load and store of instrumented code.
#pragma once

#define ACCESS_CALLBACKS_OF(define, size) \
    define(__sanitizer_cov_load##size) define(__sanitizer_cov_store##size)
#define EACH_ACCESS_CALLBACK(define) \
    ACCESS_CALLBACKS_OF(define, 1)   \
    ACCESS_CALLBACKS_OF(define, 2)   \
    ACCESS_CALLBACKS_OF(define, 4) ACCESS_CALLBACKS_OF(define, 8) ACCESS_CALLBACKS_OF(define, 16)
