// Parts: model
// Any bytes must read as a tape, and writing that tape must give bytes that read and write the same again.
#include "model/channel.h"

#include <stdlib.h>
#include <string.h>

static size_t rewrite(const uint8_t *bytes, size_t size, uint8_t *written) {
    static struct choice choices[MAX_CHOICES];
    static uint8_t data[MAX_DATA];
    struct tape_view view = {
        .choices = choices, .capacity = MAX_CHOICES, .data = data, .data_capacity = MAX_DATA};
    tape_decode(bytes, size, &view);
    for (size_t i = 0; i < view.count; i++)
        if (!choice_kind_name(choices[i].kind))
            abort();
    return tape_encode(&view, written, MAX_TAPE_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static uint8_t first[MAX_TAPE_BYTES], second[MAX_TAPE_BYTES];
    size_t used = rewrite(bytes, size, first);
    if (used > MAX_TAPE_BYTES || tape_format_of(first, used) != TAPE_FORMAT ||
        rewrite(first, used, second) != used || memcmp(first, second, used) != 0)
        abort();
    return 0;
}
