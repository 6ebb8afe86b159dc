#include "runtime/trace/order.h"

static uint32_t (*clocks)[MAX_TRACED_THREADS];

bool order_start(void) {
    clocks = reserve_pages(MAX_TRACED_THREADS * sizeof *clocks);
    return clocks;
}

static void add_order(const struct thread *earlier, const struct thread *later) {
    if (earlier->id >= MAX_TRACED_THREADS || later->id >= MAX_TRACED_THREADS)
        return;
    uint32_t *from = clocks[earlier->id], *to = clocks[later->id];
    from[earlier->id]++;
    for (uint32_t i = 0; i < MAX_TRACED_THREADS && i < scheduler.created; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}
REGISTER(on_order, add_order);

uint32_t order_clock(uint32_t thread) {
    return clocks[thread][thread];
}

bool order_is_fixed(const struct access *earlier, uint32_t thread) {
    return earlier->clock < clocks[thread][earlier->thread];
}
