// Which descriptors are private: only this process and its children can make them ready. A wait for those
// takes virtual time, and a wait for any other takes real time.
#pragma once

#include <stdbool.h>

bool descriptor_is_external(int fd);
void descriptor_note_closed(int fd);
// `fd` is the result of accept(), which this returns.
int descriptor_note_accepted(int listener, int fd);
