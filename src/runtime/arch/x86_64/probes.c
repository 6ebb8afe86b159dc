#include "runtime/arch/x86_64/probes.h"

#include "runtime/trace/trace.h"

enum { MOST_PROBES = 4 * MAX_TRACED_INSTRUCTIONS, SHORT_JUMP = 0xEB };

// Overlapping blocks translate an instruction more than once.
struct probe {
    uint32_t start, earlier; // The cache lies in the lowest 2 GiB.
    uint16_t other_bytes;    // what its first two bytes are exchanged with: a jump, or its own
};

static struct {
    uint32_t count, muted_count;
    struct probe all[MOST_PROBES];
    uint32_t latest[MAX_TRACED_INSTRUCTIONS]; // by instruction
    uint32_t muted[MOST_PROBES];
} *probes;

bool probes_start(void) {
    probes = reserve_pages(sizeof *probes);
    return probes;
}

bool probes_have_room(size_t instructions) {
    return probes->count + instructions < MOST_PROBES;
}

void probe_add(uint32_t instruction, uint8_t *start, const struct emitter *out) {
    ASSERT(out->at - start < INT8_MAX);
    probes->all[++probes->count] = (struct probe){(uint32_t)(uintptr_t)start, probes->latest[instruction],
                                                  (uint16_t)(SHORT_JUMP | (out->at - start - 2) << 8)};
    probes->latest[instruction] = probes->count;
}

static void toggle(struct probe *probe) {
    typedef uint16_t loose_pair __attribute__((aligned(1)));
    volatile loose_pair *code = (volatile loose_pair *)(uintptr_t)probe->start;
    uint16_t bytes = *code;
    *code = probe->other_bytes;
    probe->other_bytes = bytes;
}

static void mute(uint32_t instruction) {
    for (uint32_t index = probes->latest[instruction]; index; index = probes->all[index].earlier)
        if ((uint8_t)probes->all[index].other_bytes == SHORT_JUMP) {
            toggle(&probes->all[index]);
            probes->muted[probes->muted_count++] = index;
        }
}
REGISTER(mute_instruction, mute);

void probes_unmute(void) {
    while (probes->muted_count)
        toggle(&probes->all[probes->muted[--probes->muted_count]]);
}
