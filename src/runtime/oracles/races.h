// Decides which of TSan's reports can be trusted, when only some of the process is instrumented.
//
// With a GIL, every hand-over goes through pthread calls, which TSan sees. A report counts if instrumented
// code is on either side of it.
//
// A stock free-threaded interpreter locks with inline atomics, which TSan cannot see. There we tell TSan that
// each switch orders the two threads, with one exception: a thread that was stopped just before an access
// makes that access before it catches up. It took no lock in between, so a conflict with what the others did
// meanwhile is a race whatever locks exist. The search finds such places as it finds any other.
//
// All of these do nothing without TSan.
#pragma once

// Around the scheduling point of an instrumented access: with its address, and then with NULL.
void races_on_access(const void *address);
