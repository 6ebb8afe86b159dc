#include "runtime/oracles/races.h"

#include "runtime/base/modules.h"
#include "runtime/sched/sched.h"

#include <link.h>

#define WEAK __attribute__((weak, visibility("default")))
WEAK void __tsan_acquire(void *address);
WEAK void __tsan_release(void *address);
WEAK int __tsan_get_report_data(const void *report, const char **kind, int *count, int *stacks, int *accesses,
                                int *places, int *mutexes, int *threads, int *thread_ids, void **sleep_trace,
                                unsigned long capacity);
WEAK int __tsan_get_report_mop(const void *report, unsigned long index, int *thread, void **address,
                               int *size, int *writes, int *is_atomic, void **trace, unsigned long capacity);

enum { TRACE_DEPTH = 32 };

static struct {
    enum { UNDECIDED, TRUSTS_LOCKS, ORDERS_BY_TURNS } mode;
    uint64_t turn; // only its address matters
} races;
static THREAD_LOCAL const void *coming_access, *overtaken_access;

static bool is_instrumented(const struct module *module) {
    const char *names = NULL;
    size_t size = 0;
    for (const struct link_map *map = _r_debug.r_map; module && map; map = map->l_next)
        for (const ElfW(Dyn) *entry = map->l_ld; map->l_addr == module->bias && entry && entry->d_tag;
             entry++) {
            names = entry->d_tag == DT_STRTAB ? (const char *)entry->d_un.d_ptr : names;
            size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
        }
    if (!names || module->is_runtime || module->is_system)
        return false;
    for (size_t at = 0; at < size; at += text_length(names + at) + 1)
        if (text_is(names + at, "__tsan_func_entry"))
            return true;
    return false;
}

static bool orders_by_turns(void) {
    if (!__tsan_release || !runtime.channel || !runtime.channel->abilities.free_threaded)
        return false;
    if (races.mode == UNDECIDED)
        races.mode = is_instrumented(module_named(runtime.channel->abilities.interpreter_module))
                         ? TRUSTS_LOCKS
                         : ORDERS_BY_TURNS;
    return races.mode == ORDERS_BY_TURNS;
}

static void catch_up(void) {
    __tsan_acquire(&races.turn);
    overtaken_access = NULL;
}

static void release_turn(const struct thread *from, enum stretch_end end) {
    (void)from, (void)end;
    if (orders_by_turns())
        __tsan_release(&races.turn);
}
REGISTER(on_switch_out, release_turn);

static void acquire_turn(void) {
    if (!orders_by_turns())
        return;
    if (coming_access)
        overtaken_access = coming_access;
    else
        catch_up();
}
REGISTER(on_switch_in, acquire_turn);

void races_on_access(const void *address) {
    if (address && overtaken_access)
        catch_up();
    coming_access = address;
}

// Side 0 is the access that is being made now.
static bool side_counts(const void *report, unsigned side, unsigned depth, const void *wanted) {
    void *trace[TRACE_DEPTH + 1] = {0}, *address;
    int unused;
    __tsan_get_report_mop(report, side, &unused, &address, &unused, &unused, &unused, trace, TRACE_DEPTH);
    if (wanted && (uintptr_t)address / 8 != (uintptr_t)wanted / 8)
        return false;
    for (unsigned i = 0; i < depth && trace[i]; i++)
        if (is_instrumented(module_at((uintptr_t)trace[i])))
            return true;
    return false;
}

// TSan's own hook, which it calls before it prints a report. True drops the report.
EXPORT bool drops_report(const void *report,
                         bool is_suppressed) __asm__("_ZN6__tsan8OnReportEPKNS_10ReportDescEb");
bool drops_report(const void *report, bool is_suppressed) {
    // Under `jostle python` threads run freely, so a race cannot be told from a lock that TSan does not see.
    if (is_suppressed || !runtime.channel)
        return is_suppressed || !IS_HOSTED;
    const char *kind;
    void *sleep_trace[1];
    int sides, unused;
    __tsan_get_report_data(report, &kind, &unused, &unused, &sides, &unused, &unused, &unused, &unused,
                           sleep_trace, LENGTH_OF(sleep_trace));
    if (runtime.channel->settings.tolerates_races && text_has_prefix(kind, "data-race"))
        return true;
    if (sides < 2)
        return false;
    if (orders_by_turns())
        return !overtaken_access || !side_counts(report, 0, 1, overtaken_access);
    return !side_counts(report, 0, TRACE_DEPTH, NULL) && !side_counts(report, 1, TRACE_DEPTH, NULL);
}
