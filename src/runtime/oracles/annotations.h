// The runtime's side of <jostle/annotations.h>.
#pragma once

void annotations_check_at_end(void);
