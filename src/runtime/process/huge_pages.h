#pragma once

// Moves the well-filled parts of a large process's memory onto huge pages, where the kernel can. A fork and
// an exit then handle one entry in place of 512, which makes them three times cheaper after an import such as
// PyTorch's. The target sees no change.
void gather_huge_pages(void);
