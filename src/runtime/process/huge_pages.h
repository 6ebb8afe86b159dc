#pragma once

#include <stdint.h>

// Before each run, with the number that the driver has made. When it pays, moves the well-filled parts of the
// process's memory onto huge pages. A fork and an exit then handle one entry in place of 512, which makes
// them three times cheaper after an import such as PyTorch's. The target sees no change.
void gather_huge_pages(uint64_t runs);
