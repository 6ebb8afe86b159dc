// The runtime's side of <jostle/annotations.h>.
#pragma once

void annotations_check_at_end(void);
// Between two runs in one process: forgets all but the callbacks that are owed.
void annotations_forget(void);
