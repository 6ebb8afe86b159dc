// A folder of tapes. Those that Jostle writes are named by their hash, which makes writers agree and shows
// damage. Any other file is taken as it is, since any bytes are a tape.
#pragma once

#include "exec/plan.h"

struct corpus_tape {
    char *name; // from corpus_name()
    struct plan plan;
};

// All zeros is an empty corpus. It owns all that it holds.
struct corpus {
    VEC(struct corpus_tape) tapes; // the simplest first, and each only once
    VEC(char *) problems;          // a sentence for each file that was skipped
    VEC(char *) damaged;           // the paths of those that no Jostle could read
};

// Adds the folder's tapes. A folder that is not there is empty.
void corpus_read(struct corpus *corpus, const char *folder);
// The name of the tape's file, which the caller frees.
char *corpus_name(const struct plan *plan);
// Makes the folder if need be. The empty tape is never stored.
bool corpus_write(const char *folder, const struct plan *plan, struct error *error);
void corpus_free(struct corpus *corpus);
