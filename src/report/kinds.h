// What each kind of finding means, for a reader who has not met it.
#pragma once

struct kind_help {
    const char *name;
    const char *meaning; // one sentence
    const char *advice;  // where to look for the cause
    int cwe;             // the Common Weakness Enumeration's number, or 0
};

// Never NULL: an unknown kind gets a general entry.
const struct kind_help *kind_help(const char *kind);
