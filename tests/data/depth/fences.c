// Each of two threads raises its flag and reads the other's, so one of them must see a flag. The argument
// names what orders the two. With "none", nothing does.
#include <assert.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile int flags[2], seen[2], payload, is_ready;
static const char *kind;
static char *page;

// This one pays nothing, and counts on the other's barrier. It also sends a message, which x86 keeps in
// order.
static void *light_side(void *unused) {
    payload = 1;
    flags[0] = 1;
    is_ready = 1;
    seen[0] = flags[1];
    return unused;
}

static void *fenced_side(void *unused) {
    flags[0] = 1;
    __asm__ volatile("mfence" ::: "memory");
    seen[0] = flags[1];
    return unused;
}

static void *heavy_side(void *unused) {
    flags[1] = 1;
    atomic_thread_fence(memory_order_seq_cst);
    if (!strcmp(kind, "membarrier"))
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
    if (!strcmp(kind, "mprotect"))
        mprotect(page, 1, PROT_NONE);
    seen[1] = flags[0];
    assert(!is_ready || payload);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[2];
    sigset_t all;
    kind = argv[argc - 1];
    page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (!strcmp(kind, "membarrier"))
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    sigfillset(&all); // as a library's workers often do
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_create(&threads[0], NULL, strcmp(kind, "mfence") ? light_side : fenced_side, NULL);
    pthread_create(&threads[1], NULL, heavy_side, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    assert(seen[0] || seen[1]);
}
