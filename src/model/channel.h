// The memory that the supervisor shares with one driver and its runs. What a run writes here survives its
// crash. It is never stored, so both sides are always of one build. A crashing target may scribble on it: the
// supervisor clamps every count that it reads.
#pragma once

#include "model/anchor.h"
#include "model/exchange.h"
#include "model/kinds.h"
#include "model/limits.h"
#include "model/tape.h"

#define CHANNEL_VARIABLE "JOSTLE_CHANNEL" // "MEMORY_FD,SOCKET_FD"
#define CHANNEL_RUN_SIGNAL 60     // from each run to the keeper, which thus learns its id from the kernel
#define CHANNEL_TICK_SIGNAL 61    // asks a thread where it is
#define CHANNEL_TIMEOUT_SIGNAL 62 // makes a run record its stacks and end
#define CHANNEL_TRAPPED_WITHOUT_MEMORY "a trap right after a failed allocation"

enum {
    MAX_TAPE_BYTES = (3 * MAX_CHOICES + MAX_DATA / TAPE_DATA_PER_RECORD + 2) * TAPE_RECORD_SIZE,
    MAX_FOCUS = 8, // The command line refuses more.
    FOCUS_STACK_CACHE_SIZE = 1 << 10,
    SITE_CACHE_SIZE = 1 << 14,
};

// The bytes on the socket.
enum { SAY_READY = 'R', SAY_RUN = 'G', SAY_DONE = 'D' };

enum target_form { FORM_FUNCTION, FORM_SCRIPT, FORM_MODULE, FORM_PROGRAM, FORM_HARNESS };

// Where runs are forked from. A later point is faster; a driver that cannot fork there asks for the next.
enum fork_point { FORK_AFTER_IMPORT, FORK_BEFORE_IMPORT, FORK_AT_START };

// Written by the supervisor before the driver starts.
struct settings {
    uint8_t form, fork_point;
    bool in_place;        // one run, in the driver itself, for a debugger
    bool tolerates_races; // TSan reports no data race
    // The run is of a case that release 0.1.0 stored. In that world computing took no time, files had real
    // times, every run drew the same random bytes, and neither free lists nor mimalloc's blocks were checked.
    bool is_first_world;
    uint32_t levers, named_levers;
    uint64_t seed;  // of getrandom
    int64_t epoch;  // of the wall clock, in seconds
    uint64_t watch; // the heap block whose allocating and freeing stacks are wanted, or 0
    char focus[MAX_FOCUS][128];
    char python_folder[4096]; // holds the `jostle` package
};

// Code that a reported crash names, for the search to try first.
struct aims {
    uint32_t native_count, python_count;
    struct {
        struct module_pc start;
        uint32_t size;
    } native[MAX_AIMS];
    uint64_t python[MAX_AIMS]; // hash_text() of a function's name
};

// What the driver learned about its interpreter.
struct abilities {
    uint32_t python; // 0x030B for 3.11; 0 for a native program
    bool free_threaded, gil_checks, python_stacks, gc_trigger, own_heap, can_preempt, can_hold_stores;
    bool counts_instructions; // A choice may act some instructions after its step, as in a libFuzzer harness.
    bool is_too_new;          // Jostle does not know this version, and leaves its private fields alone.
    bool wants_earlier_fork;
    bool gil_is_on;           // though the build is free-threaded
    char gil_enabled_by[128]; // the import that turned it on, or empty
    bool is_broken;           // `problem` is a failed assertion of the runtime's own.
    uint32_t interpreter_module;
    char version[32];
    char problem[512]; // why the driver gave up
};

enum run_mode {
    MODE_PLAIN,
    MODE_TRACE_CONFLICTS,    // also log the memory that threads share
    MODE_TRACE_INSTRUCTIONS, // also list the instructions that ran
    MODE_STRESS,             // no scheduler: real threads, released together, many times over
    MODE_LEAKS,              // call the function many times and look for growth
};

// Steps of one thread in which it only repeats itself. A trace lets it take them natively.
struct skip {
    uint32_t thread, from, to;
};

struct trace_request {
    bool is_of_calls; // Only an audit's watched calls are traced; see model/exchange.h.
    uint32_t skip_count;
    struct skip skips[32];
};

// How the empty tape's run went. A checkpoint is used only if that run goes the same way from it.
struct reference_run {
    uint64_t course;  // by channel_course(); 0 until such a run has been made
    int64_t duration; // in nanoseconds
};

// A run whose choices all come after this many events can skip `age` nanoseconds of processor time.
struct checkpoint_mark {
    uint32_t event_count;
    int64_t age;
};

// What becomes of a wait beside threads that only repeat themselves.
enum waits {
    WAITS_WHOLE,
    WAITS_SHORT,
    WAITS_ON_TRIAL, // whole, but the run ends and sets `wants_short_waits` if they seem to bound its loops
};

// Any system keeps a thread waiting for this long now and then. It is CPython's own switch interval.
enum { USUAL_STALL_MS = 5 };

// The first few sites at which something happened.
struct site_set {
    uint32_t count, items[32];
};
#define SITE_SET_ROOM (sizeof((struct site_set *)0)->items / sizeof(uint32_t))

static inline bool site_set_holds(const struct site_set *set, uint32_t site) {
    for (uint32_t i = 0; i < set->count && i < SITE_SET_ROOM; i++)
        if (set->items[i] == site)
            return true;
    return false;
}

static inline void site_set_add(struct site_set *set, uint32_t site) {
    if (set->count < SITE_SET_ROOM && !site_set_holds(set, site))
        set->items[set->count++] = site;
}

// What the first run of a campaign showed. Every later run is told.
struct usual_run {
    struct site_set timeouts;    // where a timed wait ran out
    struct site_set lock_habits; // where a library misused a lock
    uint8_t status;              // A program that exits with this one has passed, as with 0.
    bool keeps_to_extensions;    // Allocations are to fail only under code that is not the interpreter's.
};

struct request {
    uint8_t waits;
    uint32_t time_limit_ms; // 0 for none
    struct usual_run usual;
    bool stops_at_exception; // even at one that a fault or a timeout explains
    uint8_t mode;
    bool explain;        // record stacks at every choice
    bool lists_modules;  // publish the loaded binaries even if the run passes, as one that explains does
    uint64_t step_limit; // past it the run is a livelock; 0 for none
    uint32_t stress_ms;
    uint32_t tape_size;
    double
        seconds; // The run is cut off after this long, if that is before the target's timeout; 0 for never.
    struct trace_request trace;
    bool is_empty_tape, may_use_checkpoints;
    struct reference_run empty_tape;
    char selection[64]; // which of a suite's tests to run, in the target's own terms; or empty
};

enum point_kind {
    POINT_SYNC, // before a lock, wait, post, sleep, yield or I/O call
    POINT_WOKE, // after a call that let another thread run
    POINT_GIL_DROP,
    POINT_GIL_TAKE,
    POINT_MALLOC,
    POINT_PYMEM,
    POINT_OBJECT, // the object allocator
    POINT_FREE,
    POINT_ACCESS, // a load or store in instrumented code
    POINT_CLOCK,
};

enum event_flag {
    EVENT_HOLDS_GIL = 1 << 0,
    EVENT_HOLDS_LOCK = 1 << 1,
    EVENT_CONCURRENT = 1 << 2, // another thread could run, now or after a timeout
    EVENT_SLEEPER = 1 << 3,    // another thread is in a timed wait
    EVENT_COLLECTS = 1 << 4,   // the collector's trigger is tested here
    EVENT_HANDLER = 1 << 5,    // the target has a signal handler
    EVENT_FOCUS = 1 << 6,
    EVENT_AIMED = 1 << 7,
    EVENT_THREAD_SETUP = 1 << 8, // starting or ending a Python thread
    EVENT_SHUTDOWN = 1 << 9,
    EVENT_EXTENSION = 1 << 10,      // under code that is not the interpreter's own
    EVENT_ALLOCATES = 1 << 11,      // before an allocation that may be made to fail
    EVENT_IMPORT = 1 << 12,         // under an import
    EVENT_BLOCKS = 1 << 13,         // The thread went on to wait, for something other than the GIL.
    EVENT_MAY_FAIL = 1 << 14,       // before a system call that the `syscall` lever can fail
    EVENT_MAY_FALL_SHORT = 1 << 15, // or cut short
};

// One scheduling point. Its site stands for its C and Python call stacks.
struct event {
    uint32_t site, step;
    uint16_t thread, flags;
    uint8_t kind;
    uint8_t runnable; // a bit for each thread that could run, by its number modulo 8
    // It lets go of the GIL for the first time under a lock that it took with the GIL held. A thread that now
    // does the same has the GIL and waits for the lock.
    bool inverts_gil_order;
    bool may_interrupt; // The target would catch a KeyboardInterrupt here.
    uint32_t call_path; // in a suite, or 0; see runtime/record/call_path.h
    uint32_t callers;   // a hash of the Python code that called the site's
};

enum access_flag {
    ACCESS_WRITE = 1,
    ACCESS_ATOMIC = 2,
    ACCESS_BOOKKEEPING = 4,
    ACCESS_AIMED = 8,
    ACCESS_FOCUS = 16,
    ACCESS_LOCKED = 32,   // Both threads seem to hold one inline lock.
    ACCESS_SPLITS = 64,   // One instruction reads and writes, and is not atomic.
    ACCESS_CHECKS = 128,  // Both only read, but the first thread went on to write, as the other might have.
    ACCESS_GUARDED = 256, // Both threads hold one lock, so only their regions under it can change places.
    ACCESS_VAGUE = 512,   // It may not have touched this very word, as when libc reads ahead.
    ACCESS_IMPORT = 1024,
};

// Two unordered accesses to one word, one of them a write. Pausing `thread` at `first` lets `second` overtake
// it.
struct conflict {
    struct visit first, next, second, after_second; // Each is followed by its thread's next access.
    uint16_t thread, other_thread;
    uint16_t flags, other_flags;
    uint32_t context;    // the Python code around `first`
    uint32_t other_step; // the last that the other thread took before `second`
    uint32_t time;       // of `first`, among the trace's accesses
    // With ACCESS_GUARDED or ACCESS_LOCKED: just before `thread` took the lock that both held.
    struct visit before_lock;
    uint32_t other_unlock_step; // with ACCESS_GUARDED: just after the other thread let go of it
    uint8_t visits;             // how often the thread had run `first`'s instruction, up to 255
    uint8_t crowd;              // how many threads reached the two places, on average; up to LARGEST_CROWD
};
enum { LARGEST_CROWD = 64 };

// An access that is part of some conflict.
struct sharing {
    struct visit
        before; // where to stop the thread: at the access, or before it takes the lock that guards it
    uint32_t code, address; // hashes
    uint32_t time;
    uint16_t thread, flags;
    uint8_t offset; // in the word at `address`
};

struct instruction {
    struct module_pc pc;
    uint16_t thread;
    uint8_t flags; // enum access_flag
};

// A function of the code under test: of the focus, or with none, of any library that is not the system's.
enum focus_use {
    FOCUS_RAN = 1,
    FOCUS_AT_ONCE = 2, // Another thread was inside the code under test at the same time.
};
struct focus_function {
    struct module_pc start;
    uint8_t flags; // enum focus_use
};

// Those on the stack at a site, by their places in `focus_functions`, from 1.
struct focus_stack {
    uint32_t site;
    uint16_t functions[6];
};

enum stretch_end { STRETCH_SWITCH, STRETCH_BLOCK, STRETCH_EXIT, STRETCH_FAILURE };

// A time in which one thread ran.
struct stretch {
    uint16_t thread;
    uint8_t end;
    uint32_t steps, applied; // `applied`: how many choices had taken effect by its end
};

struct applied {
    uint16_t index;             // in the tape
    uint16_t detail;            // the signal delivered
    uint32_t site, event_count; // where, and how many events had been logged
};

enum wait_kind {
    WAIT_NONE,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_SPIN,
    WAIT_ONCE,
    WAIT_COND,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_FUTEX,
    WAIT_JOIN,
    WAIT_GIL,
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_CHILD,
    WAIT_KERNEL,
    WAIT_SPINNING, // in a loop that changes nothing
    WAIT_KIND_COUNT
};
enum stack_role {
    STACK_THREAD,
    STACK_CHOICE,
    STACK_ALLOCATED,
    STACK_FREED,
    STACK_TRACEBACK,
    STACK_AT_FORK, // of a thread that a forked child lacks
    STACK_CULPRIT, // one frame: the code at fault, when it is on no thread's stack
};

struct python_frame {
    char function[80], file[224];
    int32_t line;
};

struct raw_stack {
    uint8_t role, wait;
    bool failed, holds_gil;
    bool is_in_child;       // It is a forked child's, and `index` is the thread that forked.
    uint16_t thread, index; // `index`: of a choice, among those applied
    int32_t holder;         // the thread waited for, or -1
    uint32_t depth;         // of the whole native stack, which may exceed what is kept
    uint32_t native_count, python_count;
    uint64_t native[MAX_NATIVE_FRAMES]; // inside the call instruction, or with FRAME_INTERRUPTED, exact
    struct python_frame python[MAX_PYTHON_FRAMES];
};
#define FRAME_INTERRUPTED (UINT64_C(1) << 63)

struct raw_module {
    uint64_t start, end, bias;
    uint32_t id;
    bool is_runtime;
    char path[512];
};

// What happened in a run that may explain an exception or a hang. The low bits are those of the levers that
// injected a fault.
enum excuse {
    EXCUSE_TIMEOUT = 1 << 24,   // A timeout ran out while another thread could have run.
    EXCUSE_ARGUMENTS = 1 << 25, // Generated arguments may ask for an endless wait or a huge block.
    EXCUSE_LOST_EXCEPTION =
        1 << 26,           // CPython itself drops an exception when it cannot allocate while raising it.
    EXCUSE_USED = 1 << 27, // An exception was in fact let pass.
    EXCUSE_ONLY_LIBRARY = 1 << 28, // Each of those ended a library's own thread, after a failed system call.
};
#define EXCUSE_OF(lever) LEVER_BIT(LEVER_##lever)

// The first exception that was let pass, as hashes. All zeros if there was none.
struct passed_exception {
    uint64_t type, lines;
};

// Zeroed before each run.
struct result {
    int32_t status; // from waitpid
    bool begun, returned;
    bool bounded_recursion; // the interpreter was counting the frames that overflowed the stack
    bool native_handler;    // the target handles a signal in its own C code
    bool catches_interrupt; // the target has a handler for KeyboardInterrupt
    bool failed_in_handler; // the failing thread was in such a handler
    uint32_t random_key;    // of the random bytes that the run drew, or 0 if it drew none
    bool wants_short_waits;
    bool has_long_sleeps; // of a second or more
    uint32_t excuses;
    uint32_t stalled_ms; // These two went into proving a hang.
    uint64_t stalled_steps;
    struct passed_exception passed_exception;
    struct site_set timeouts, lock_habits;
    char lock_habit[320]; // the first of those, in words
    struct losses losses;
    uint64_t steps, handled_signals, native_signals; // the last: those with a handler in C
    uint64_t schedule_hash;                          // of every point in order: equal for equal runs
    uint32_t thread_count, data_used, collections, finalized;
    uint32_t event_count, conflict_count, instruction_count, stretch_count, applied_count, stack_count,
        module_count;
    uint32_t sharing_count, script_size;
    uint32_t checkpoint_count; // that the driver has after this run
    int64_t processor_time,
        saved_time;             // in nanoseconds: what the run took, and what its checkpoint spared it
    uint64_t block, block_size; // the heap block at fault
    int64_t block_offset;
    enum kind kind;    // KIND_NONE unless the run failed
    char own_kind[32]; // the name that a harness gave to a failure of KIND_OTHER
    char message[480];
    uint32_t thread_steps[MAX_COUNTED_THREADS];
};

struct channel {
    struct settings settings;
    struct request request;
    struct result result;
    struct applied applied[MAX_CHOICES];
    struct abilities abilities;
    struct aims aims;
    uint8_t tape[MAX_TAPE_BYTES];
    char script[MAX_SCRIPT];              // a generated run, as plain Python
    uint32_t site_cache[SITE_CACHE_SIZE]; // what unwinding found at a site; kept between runs
    struct checkpoint_mark checkpoints[MAX_CHECKPOINTS];
    uint32_t focus_function_count; // These three are kept between runs too.
    struct focus_function focus_functions[MAX_FOCUS_FUNCTIONS];
    struct focus_stack focus_stacks[FOCUS_STACK_CACHE_SIZE];
    struct event events[MAX_EVENTS];
    struct stretch stretches[MAX_STRETCHES];
    struct conflict conflicts[MAX_CONFLICTS];
    struct sharing sharings[MAX_SHARINGS];
    struct instruction instructions[MAX_INSTRUCTIONS];
    struct raw_module modules[MAX_MODULES];
    struct raw_stack stacks[MAX_STACKS];
    struct anchor_log anchors;
    struct exchange exchange;
};

static inline uint32_t channel_event_count(const struct channel *channel) {
    return channel->result.event_count < MAX_EVENTS ? channel->result.event_count : MAX_EVENTS;
}

static inline uint32_t channel_conflict_count(const struct channel *channel) {
    return channel->result.conflict_count < MAX_CONFLICTS ? channel->result.conflict_count : MAX_CONFLICTS;
}

// Equal for two runs that passed the same points in the same order, and ended alike. Never 0.
static inline uint64_t channel_course(const struct channel *channel) {
    const struct result *result = &channel->result;
    return (result->schedule_hash << 1 ^ result->steps << 24 ^ (uint64_t)result->kind << 17 ^
            (uint64_t)result->status << 1) |
           1;
}

static inline uint32_t channel_focus_function_count(const struct channel *channel) {
    return channel->focus_function_count < MAX_FOCUS_FUNCTIONS ? channel->focus_function_count
                                                               : MAX_FOCUS_FUNCTIONS;
}
