// The libFuzzer harness of the stored nightly folder.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 2 && data[0] == 'J' && data[1] == 'o')
        abort();
    return 0;
}
