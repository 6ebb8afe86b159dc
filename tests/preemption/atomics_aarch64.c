// Usage: atomics_aarch64 FORM [fixed]
// Two threads look at a stock of one, and then take from it in one of the forms that an atomic has on
// AArch64. The race shows only if a thread is stopped just before that. Exits with 77 if the processor lacks
// the form.
#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

#define FORM __attribute__((noinline)) static void

static _Alignas(16) long stock[2] = {1};
static bool is_fixed;
static void (*take)(long *);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

FORM loop(long *count) {
    __asm__ volatile("1: ldaxr x1, %0; sub x1, x1, 1; stlxr w2, x1, %0; cbnz w2, 1b"
                     : "+Q"(*count)
                     :
                     : "x1", "x2");
}

// A compare-and-swap as clang lays it out: the retry has a load of its own, whose store lies behind it.
FORM rotated(long *count) {
    __asm__ volatile("ldaxr x1, %0; cmp x1, %1; b.eq 2f;"
                     "1: sub x1, x1, 1; stlxr w2, x1, %0; cbz w2, 3f; ldaxr x1, %0; cmp x1, %1; b.ne 1b;"
                     "2: clrex; udf 0; 3:"
                     : "+Q"(*count)
                     : "r"(99L)
                     : "x1", "x2", "cc");
}

// The store is reached by a taken branch, and the sequence uses the registers that translated code borrows.
FORM scattered(long *count) {
    __asm__ volatile("mov x30, %0; 1: ldxr x16, [x30]; tbz x16, 62, 2f; clrex; udf 0;"
                     "3: stxr w17, x16, [x30]; cbnz w17, 1b; b 4f; 2: sub x16, x16, 1; b 3b; 4:"
                     :
                     : "r"(count)
                     : "x16", "x17", "x30", "memory");
}

FORM pair(long *count) {
    __asm__ volatile("1: ldaxp x1, x2, [%0]; sub x1, x1, 1; stlxp w3, x1, x2, [%0]; cbnz w3, 1b"
                     :
                     : "r"(count)
                     : "x1", "x2", "x3", "memory");
}

FORM outline(long *count) {
    assert(__atomic_fetch_sub(count, 1, __ATOMIC_SEQ_CST) < 99);
}

FORM lse(long *count) {
    __asm__ volatile(".arch_extension lse; staddl %1, %0" : "+Q"(*count) : "r"(-1L));
}

// A whole vector and a predicate have to survive the translation of the block that follows.
FORM sve(long *count) {
    long sum, lanes;
    __asm__ volatile(
        ".arch_extension sve; ptrue p3.d; dup z20.d, 1; b 1f; 1: uaddv d20, p3, z20.d; fmov %0, d20;"
        "cntd %1"
        : "=r"(sum), "=r"(lanes)
        :
        : "v20");
    assert(sum == lanes);
    loop(count);
}

static void *buy(void *unused) {
    // Earlier visits run from the breakpoint's copy of the instruction.
    _Alignas(16) long own[2] = {5};
    for (int i = 0; i < 3; i++)
        take(own);
    assert(own[0] == 2);
    if (is_fixed)
        pthread_mutex_lock(&lock);
    if (__atomic_load_n(stock, __ATOMIC_ACQUIRE) > 0)
        take(stock);
    if (is_fixed)
        pthread_mutex_unlock(&lock);
    return unused;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*take)(long *);
        unsigned long needs;
    } forms[] = {{"loop", loop},       {"rotated", rotated},        {"scattered", scattered}, {"pair", pair},
                 {"outline", outline}, {"lse", lse, HWCAP_ATOMICS}, {"sve", sve, HWCAP_SVE}};
    for (size_t i = 0; argc > 1 && i < sizeof forms / sizeof *forms; i++) {
        if (strcmp(argv[1], forms[i].name) != 0)
            continue;
        if (forms[i].needs & ~getauxval(AT_HWCAP))
            return 77;
        take = forms[i].take;
    }
    assert(take);
    is_fixed = argc > 2;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert(pthread_create(&threads[i], NULL, buy, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(stock[0] == 0);
}
