// Tells the search of each conflict as soon as it is found, so that a run keeps what it saw however it ends.
#pragma once

#include "runtime/trace/access.h"

bool publish_start(void);
// `second` is what the running thread does now. It is left out if `first` has as good a rival already.
void publish_conflict(struct access *first, struct access *second);
// The access has a conflict, and its `next` has become known.
void publish_next(const struct access *first);
// The thread has gone on to another instruction.
void publish_follow(const struct thread *self, struct execution next);
// Brings the conflicts' crowds up to date.
void publish_crowds(void);
