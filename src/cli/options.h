// Command-line parsing. A command declares each option once; storage, parsing and help come from that row.
#pragma once

#include "util/error.h"
#include "util/memory.h"

#include <stddef.h>

enum { EXIT_CLEAN = 0, EXIT_FINDING = 1, EXIT_USAGE = 2 };

// The values of an option that may be repeated. They point into argv; the caller frees the list.
struct option_list {
    const char **items;
    size_t count, capacity;
};

// Exactly one of the five destinations is set. A table ends with an empty row.
struct option {
    const char *name;       // "--time" or "-o"
    const char *value_name; // "SECONDS"; NULL for a flag
    const char *help;
    bool *flag;
    const char **text;
    struct option_list *list;
    long *count;       // a whole number, 0 or more
    double *seconds;   // above 0; may end in s, m or h
    bool ends_options; // Every later word goes to `rest`, as after `python -m MODULE`.
};

// clang-format off
#define RUN_LIMIT_OPTIONS(target) \
    {"--memory-limit", "MIB", "the most that one run may use (default: 3/4 of memory, shared by the jobs)", \
     .count = &(target).memory_limit}, \
    {"--disk-limit", "MIB", "the most disk that one run may take (default: 4096, or half of what is free)", \
     .count = &(target).disk_limit}
// clang-format on

struct usage {
    const char *synopsis; // "replay CASE [OPTIONS]"
    const char *about;
    const struct option *options;
};

// Both lists point into argv.
struct operands {
    char **words; // what was neither an option nor its value
    int count;
    char **rest; // what followed "--", or NULL
    int rest_count;
};

// Parses argv[1..], reordering it. When it returns false the command is over: help or an error has been
// printed, and *status is the exit status.
bool options_parse(const struct usage *usage, int argc, char **argv, struct operands *operands, int *status);

bool jobs_check(long jobs, struct error *error);
// Reads the I/N of --shard. The user counts from 1, and *shard from 0.
bool shard_parse(const char *text, long *shard, long *shards, struct error *error);

// Prints "jostle: ..." to stderr and returns EXIT_USAGE.
__attribute__((format(printf, 1, 2))) int usage_error(const char *format, ...);
