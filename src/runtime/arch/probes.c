#include "runtime/arch/probes.h"

#include "runtime/arch/translator.h"
#include "runtime/trace/trace.h"

enum { MOST_PROBES = 4 * MAX_TRACED_INSTRUCTIONS };

// Overlapping blocks translate an instruction more than once.
struct probe {
    uint32_t start, earlier; // `start` counts from the start of the cache.
    probe_head other_head;   // what its first bytes are exchanged with: a jump, or its own
    bool is_muted;
};

static struct {
    uint8_t *cache;
    uint32_t count, muted_count;
    struct probe all[MOST_PROBES];
    uint32_t latest[MAX_TRACED_INSTRUCTIONS]; // by instruction
    uint32_t muted[MOST_PROBES];
} *probes;

bool probes_start(uint8_t *cache) {
    probes = reserve_pages(sizeof *probes);
    if (probes)
        probes->cache = cache;
    return probes;
}

bool probes_have_room(size_t instructions) {
    return probes->count + instructions < MOST_PROBES;
}

void probe_add(uint32_t instruction, uint8_t *start, const struct emitter *out) {
    probes->all[++probes->count] =
        (struct probe){(uint32_t)(start - probes->cache), probes->latest[instruction],
                       translator_skip((size_t)(out->at - start)), false};
    probes->latest[instruction] = probes->count;
}

static void toggle(struct probe *probe) {
    volatile probe_head *code = (volatile probe_head *)(probes->cache + probe->start);
    probe_head head = *code;
    *code = probe->other_head;
    machine_flush_code((void *)code, sizeof head);
    probe->other_head = head;
    probe->is_muted = !probe->is_muted;
}

static void mute(uint32_t instruction) {
    for (uint32_t index = probes->latest[instruction]; index; index = probes->all[index].earlier)
        if (!probes->all[index].is_muted) {
            toggle(&probes->all[index]);
            probes->muted[probes->muted_count++] = index;
        }
}
REGISTER(mute_instruction, mute);

void probes_unmute(void) {
    while (probes->muted_count)
        toggle(&probes->all[probes->muted[--probes->muted_count]]);
}
