// Usage: awkward OBSTACLE [fixed]
// Two threads each do something awkward, check its result, and then add to one counter with no lock near.
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static volatile int counter;
static bool is_fixed;
static void (*obstacle)(void);

static void nothing(void) {}

static int compare(const void *first, const void *second) {
    return *(const int *)first - *(const int *)second;
}

// Kinds of instruction that must be rewritten to run from another address.
static void instructions(void) {
    static const long double half = 0.5L;
    static _Thread_local volatile int own = 3;
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    assert(numbers[2] == own && sqrtl(own * half * 6) == 3);
    jmp_buf place;
    if (!setjmp(place))
        longjmp(place, 1);
#ifdef __x86_64__
    int copy[3] = {0};
    void *to = copy, *from = numbers;
    long count = sizeof copy, loops = 0, carried = 0;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    __asm__ volatile("jrcxz 1f; ud2; 1: mov $5, %%ecx; 2: inc %0; loop 2b"
                     : "+r"(loops), "+c"(count)
                     :
                     : "cc");
    // The carry flag and the red zone both have to survive a logged access and an indirect jump.
    __asm__ volatile(
        "movq $7, -120(%%rsp); lea 1f(%%rip), %%rax; stc; mov %1, %%ecx; jmp *%%rax; 1: adc -120(%%rsp), %0"
        : "+r"(carried)
        : "m"(is_fixed)
        : "rax", "rcx", "cc", "memory");
    assert(copy[1] == 2 && loops == 5 && carried == 8);
#else
    long literal, signed_literal, carried;
    double vector_literal;
    __asm__ volatile("ldr %0, 1f; ldrsw %1, 2f; ldr %d2, 3f; prfm pldl1keep, 1f; tbnz %0, 40, 4f; udf 0;"
                     "1: .quad 1 << 40; 2: .long -2; 3: .double 1.5; 4:"
                     : "=r"(literal), "=r"(signed_literal), "=w"(vector_literal));
    // The carry flag and the registers that translated code borrows have to survive a logged access through
    // one of them, an indirect jump and a new block.
    __asm__ volatile(
        "mov x16, %1; mov x17, 2; mov x30, 5; cmp xzr, xzr; ldr w16, [x16, x17, lsl 2]; adr %0, 1f;"
        "br %0; 1: hint 36; b 2f; 2: adc %0, x16, x17; add %0, %0, x30"
        : "=&r"(carried)
        : "r"(numbers)
        : "x16", "x17", "x30", "cc", "memory");
    assert(literal == 1L << 40 && signed_literal == -2 && vector_literal == 1.5 && carried == 11);
#endif
}

static void generated(void) {
#ifdef __x86_64__
    static const unsigned char return_seven[] = {0xB8, 7, 0, 0, 0, 0xC3};
#else
    static const unsigned return_seven[] = {0x528000E0, 0xD65F03C0};
#endif
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(page != MAP_FAILED);
    memcpy(page, return_seven, sizeof return_seven);
    __builtin___clear_cache(page, page + sizeof return_seven);
    assert(((int (*)(void))page)() == 7);
    munmap(page, 4096);
}

static void unloaded(void) {
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    assert(plugin && ((int (*)(void))dlsym(plugin, "count_call"))() > 0);
    dlclose(plugin);
}

// About fifty million instructions in each thread.
static void long_work(void) {
    enum { CELLS = 1 << 16 };
    volatile unsigned *cells = calloc(CELLS, sizeof *cells);
    for (unsigned i = 0; cells && i < 8000000; i++)
        cells[i * 40503U % CELLS] += i;
    free((void *)cells);
}

static _Thread_local sigjmp_buf recovery;

static void recover(int number) {
    siglongjmp(recovery, number);
}

static void handlers(void) {
    static const int numbers[] = {SIGILL, SIGTRAP, SIGSEGV};
    for (volatile size_t i = 0; i < 3; i++) {
        sigaction(numbers[i], &(struct sigaction){.sa_handler = recover}, NULL);
        if (!sigsetjmp(recovery, 1)) {
            raise(numbers[i]);
            abort();
        }
    }
}

static void *work(void *unused) {
    obstacle();
    void *volatile scratch = malloc(1);
    free(scratch);
    if (is_fixed) {
        __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
    } else if (obstacle == nothing) {
        counter++; // one instruction on x86-64
    } else {
        volatile int seen = counter;
        counter = seen + 1;
    }
    return unused;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } obstacles[] = {{"none", nothing},        {"unwritable", nothing}, {"instructions", instructions},
                     {"generated", generated}, {"unloaded", unloaded},  {"long", long_work},
                     {"handlers", handlers}};
    for (size_t i = 0; argc > 1 && i < sizeof obstacles / sizeof *obstacles; i++)
        obstacle = strcmp(argv[1], obstacles[i].name) == 0 ? obstacles[i].run : obstacle;
    assert(obstacle);
    is_fixed = argc > 2;
    enum { SET_WRITE_XOR_EXECUTE = 65 };
    if (strcmp(argv[1], "unwritable") == 0 && prctl(SET_WRITE_XOR_EXECUTE, 1L, 0L, 0L, 0L) != 0)
        return 77;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(counter == 2);
}
