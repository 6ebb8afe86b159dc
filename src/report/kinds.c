#include "report/kinds.h"

#include "util/memory.h"
#include "util/text.h"

static const char LOOK_EARLIER[] =
    "The damage is often done before the failure. A run with --sanitizer address "
    "stops at the first bad access.";
static const char CHECK_OWNER[] =
    "Compare the stack that released the memory with the one that failed. Hold a reference or a lock across "
    "the gap between them.";
static const char CHECK_INVARIANT[] =
    "Read the message for the condition that broke, and the story for what changed it.";
static const char CHECK_TRACKING[] = "Track an object once, after its fields are set, and untrack it before "
                                     "its deallocator clears or frees anything.";
static const char CHECK_COMPLETION[] =
    "Follow each path that completes or cancels the operation. Exactly one of them must call the callback.";

static const struct kind_help kinds[] = {
    {"segv", "The program touched memory that it has no access to.", LOOK_EARLIER, 119},
    {"bus-error", "The program touched misaligned memory, or a mapping with nothing behind it.", LOOK_EARLIER,
     119},
    {"illegal-instruction", "The processor met an instruction that it cannot run.", LOOK_EARLIER, 0},
    {"arithmetic-error", "An integer division failed, or a floating-point exception was raised.",
     CHECK_INVARIANT, 0},
    {"trap", "The program reached a trap or breakpoint instruction.", CHECK_INVARIANT, 0},
    {"abort", "The program called abort.", CHECK_INVARIANT, 0},
    {"fatal-error", "CPython found its own state broken, and stopped.", CHECK_INVARIANT, 0},
    {"assertion", "A C assertion failed.", CHECK_INVARIANT, 617},
    {"stack-overflow", "Recursion with no depth limit used up a thread's stack.",
     "Bound the depth of the repeating frames, or turn them into a loop. In a deallocator, use CPython's "
     "trashcan.",
     674},
    {"heap-use-after-free", "Memory was used after it was freed.", CHECK_OWNER, 416},
    {"double-free", "A block of memory was freed twice.", CHECK_OWNER, 415},
    {"invalid-free", "A pointer that the allocator did not hand out was freed.", CHECK_OWNER, 763},
    {"heap-buffer-overflow", "Memory just outside a heap block was used.",
     "Check whether the size or index can change between its test and its use.", 119},
    {"heap-corruption", "The allocator found its own records overwritten.", LOOK_EARLIER, 787},
    {"data-race", "Two threads used the same memory with nothing to order them, and at least one wrote.",
     "Put both accesses under one lock, or make them atomic.", 362},
    {"undefined-behavior", "The program did something that C or C++ leaves undefined.", CHECK_INVARIANT, 758},
    {"memory-leak", "Memory was left allocated with nothing pointing to it.",
     "Follow the error paths that leave the allocating function.", 401},
    {"reference-leak", "Reference counts grow with each call.",
     "Look for a new reference that some path does not release.", 911},
    {"deadlock", "Every thread waits for something that no thread can provide.",
     "Take locks in one order, and release the GIL before waiting for another lock.", 833},
    {"livelock", "Threads keep running, but none makes progress.",
     "Look for a loop that waits for a change which no thread can make any more.", 835},
    {"timeout", "A run passed its time limit.", "The stacks show where each thread was at the limit.", 0},
    {"out-of-memory", "A run passed its memory limit.", "Look for a size or a loop that has no bound.", 770},
    {"out-of-disk", "A run passed its limit on disk space.", "Look for a loop that writes without a bound.",
     770},
    {"exception", "An exception went uncaught, on some runs only.",
     "The story shows what happened between the check and the use that raised.", 248},
    {"exit", "The program ended with a non-zero status, on some runs only.", "Read the run's output.", 0},
    {"gc-tracked-twice", "An object was added to the collector's lists while already on them.",
     CHECK_TRACKING, 0},
    {"gc-freed-while-tracked", "An object was freed while the collector still tracked it.", CHECK_TRACKING,
     0},
    {"gc-list-corrupt", "The collector's list of objects is broken.", CHECK_TRACKING, 0},
    {"gc-traverse-overcount", "Objects report more references to an object than it has.",
     "A tp_traverse must visit only the references that its object owns.", 911},
    {"no-thread-state", "The C API was called with no thread state attached.",
     "Call PyGILState_Ensure first, or move the call out of the region that releases the GIL.", 0},
    {"bad-error-return", "A C function's result disagrees with whether an exception is set.",
     "Return failure exactly when an exception is set.", 0},
    {"signal-unsafe-call", "A signal handler called something that is not async-signal-safe.",
     "Let the handler only record the signal, and do the work outside it.", 479},
    {"pool-overlap", "A pool handed out a block that overlaps one still in use.",
     "Check that taking and returning blocks is atomic.", 0},
    {"pool-double-release", "A block was returned to its pool twice.", CHECK_OWNER, 415},
    {"pool-use-after-release", "A block was used after it went back to its pool.", CHECK_OWNER, 416},
    {"callback-fired-twice", "A callback that must run once ran twice.", CHECK_COMPLETION, 0},
    {"callback-never-fired", "A callback that must run once never ran.", CHECK_COMPLETION, 0},
};

const struct kind_help *kind_help(const char *kind) {
    static const struct kind_help general = {
        NULL, "A sanitizer or one of Jostle's checks reported a failure.", CHECK_INVARIANT, 0};
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if (text_equals(kind, kinds[index].name))
            return &kinds[index];
    return &general;
}
