// Reading a thread's Python frames without running Python, at any moment.
#include "runtime/python/frames.h"

#include "runtime/base/unwind.h"
#include "runtime/python/module.h"
#include "runtime/record/anchors.h"
#include "runtime/record/events.h"
#include "runtime/record/failure.h"

enum { KINDS = 4 };

static struct {
    bool known;
    long frame, indirect; // the state's innermost frame, by way of a second pointer in 3.11 and 3.12
    long code, previous, position;
    long name, file, bytecode; // in a code object
    object *code_type;
    uint32_t kind_mask, kinds[KINDS]; // a string's state bits: ASCII, then 1, 2 and 4 bytes a character
    long characters[KINDS];
} layout;

static struct classified {
    const object *code;
    bool is_thread_setup, is_import, is_aimed;
} classified[256];

// From 3.14 a frame's code pointer carries flags in its low bits.
static object *untagged(uintptr_t word) {
    return (object *)(word & ~(uintptr_t)3);
}

static long offset_of(const void *base, const void *wanted) {
    uintptr_t words[16];
    if (!read_safely(words, (uintptr_t)base, sizeof words))
        return -1;
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        if (untagged(words[i]) == wanted)
            return (long)i * 8;
    return -1;
}

static bool fits_frame(char *frame, const object *inner, const object *outer) {
    if ((layout.code = offset_of(frame, inner)) < 0)
        return false;
    for (layout.previous = 0; layout.previous < 64; layout.previous += 8)
        if (offset_of(FIELD(void *, frame, layout.previous), outer) == layout.code)
            break;
    layout.position = py.version == 0x0306 ? 120 : py.version < 0x030A ? 104 : 96; // f_lasti
    if (py.version >= 0x030B)
        for (layout.position = 0; layout.position < 128; layout.position += 8)
            if (FIELD(uintptr_t, frame, layout.position) - (uintptr_t)inner - layout.bytecode < 512)
                break;
    return layout.previous < 64 && layout.position < 128;
}

static bool find_frames(const object *inner, const object *outer) {
    for (layout.frame = 0; layout.frame < 128; layout.frame += 8) {
        char *pointer = FIELD(char *, py.main_state, layout.frame), *second[2];
        layout.indirect = -1;
        if (fits_frame(pointer, inner, outer))
            return true;
        for (layout.indirect = 0;
             layout.indirect <= 8 && read_safely(second, (uintptr_t)pointer, sizeof second);
             layout.indirect += 8)
            if (fits_frame(second[layout.indirect / 8], inner, outer))
                return true;
    }
    return false;
}

static uint32_t state_of(const object *string) {
    return FIELD(uint32_t, string, py.header_size + 2 * sizeof(ssize_t));
}

// Each sample starts with "ZZZZ" in its own width.
static bool learn_strings(object *const *samples) {
    static const uint32_t first_word[KINDS] = {0x5A5A5A5A, 0x5A5A5A5A, 0x005A005A, 0x5A};
    for (int kind = 0; kind < KINDS; kind++) {
        layout.kind_mask |= (state_of(samples[kind]) ^ state_of(samples[0])) & 0xFFFF;
        long *at = &layout.characters[kind];
        for (*at = (long)py.header_size + 24; FIELD(uint32_t, samples[kind], *at) != first_word[kind];
             *at += 8)
            if (*at > 128)
                return false;
    }
    layout.kind_mask &=
        py.free_threaded && py.version >= 0x030E ? 0x1F00 : 0x7C; // The other bits are unset or vary.
    for (int kind = 0; kind < KINDS; kind++)
        layout.kinds[kind] = state_of(samples[kind]) & layout.kind_mask;
    return true;
}

MODULE_FUNCTION(frames_learn) {
    object *inner, *outer, *name, *file, *samples[KINDS];
    if (!py.PyArg_ParseTuple(arguments, "OOOOl(OOOO)", &inner, &outer, &name, &file, &layout.bytecode,
                             &samples[0], &samples[1], &samples[2], &samples[3]))
        return NULL;
    if (!py.has_known_layouts)
        return NONE;
    layout.code_type = type_of(inner);
    for (long at = 0; at < layout.bytecode; at += 8) {
        layout.name = !layout.name && FIELD(object *, inner, at) == name ? at : layout.name;
        layout.file = FIELD(object *, inner, at) == file ? at : layout.file;
    }
    layout.known = layout.name && layout.file && learn_strings(samples) && find_frames(inner, outer);
    recursion_learn();
    runtime.channel->abilities.python_stacks = layout.known;
    return NONE;
}

// As UTF-8. A text that is too long loses its start, since the end of a path says more.
static void copy_string(char *to, size_t capacity, const object *string) {
    int kind = 0;
    while (kind < KINDS && layout.kinds[kind] != (state_of(string) & layout.kind_mask))
        kind++;
    size_t length = kind < KINDS ? FIELD(size_t, string, py.header_size) : 0,
           room = kind ? capacity / 2 : capacity - 1;
    const void *characters = (const char *)string + layout.characters[kind % KINDS];
    char *end = to + capacity - (kind ? 4 : 1);
    for (size_t i = length > room ? length - room : 0; i < length && to < end; i++) {
        uint32_t code = kind < 2    ? ((const uint8_t *)characters)[i]
                        : kind == 2 ? ((const uint16_t *)characters)[i]
                                    : ((const uint32_t *)characters)[i];
        if (code >= 0xDC80 && code <= 0xDCFF) { // a byte of a file name that was not UTF-8
            *to++ = (char)code;
            continue;
        }
        int extra = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF);
        *to++ = (char)(extra ? 0xFF80u >> extra | code >> 6 * extra : code);
        while (extra--)
            *to++ = (char)(0x80 | (code >> 6 * extra & 0x3F));
    }
    *to = '\0';
}

static char *innermost_frame(void) {
    char *state = py.PyGILState_GetThisThreadState();
    char *frame = state ? FIELD(char *, state, layout.frame) : NULL;
    return frame && layout.indirect >= 0 ? FIELD(char *, frame, layout.indirect) : frame;
}

// NULL in the frames that the interpreter puts between C and Python.
static object *code_of(const char *frame) {
    object *code = untagged(FIELD(uintptr_t, frame, layout.code));
    return code && type_of(code) == layout.code_type ? code : NULL;
}

static int line_of(char *frame, object *code) {
    if (py.version < 0x030B)
        return py.PyFrame_GetLineNumber(frame);
    if (py.PyUnstable_InterpreterFrame_GetLine)
        return py.PyUnstable_InterpreterFrame_GetLine(frame);
    return py.PyCode_Addr2Line(code,
                               (int)(FIELD(char *, frame, layout.position) - (char *)code - layout.bytecode));
}

static void capture(void *argument) {
    struct raw_stack *stack = argument;
    int budget = 4 * MAX_PYTHON_FRAMES;
    for (char *frame = innermost_frame(); frame && budget--; frame = FIELD(char *, frame, layout.previous)) {
        object *code = code_of(frame);
        if (stack->python_count == MAX_PYTHON_FRAMES) {
            count_loss(LIMIT_PYTHON_FRAMES, 1);
            break;
        }
        struct python_frame *shown = &stack->python[stack->python_count];
        if (!code)
            continue;
        copy_string(shown->function, sizeof shown->function, FIELD(object *, code, layout.name));
        copy_string(shown->file, sizeof shown->file, FIELD(object *, code, layout.file));
        shown->line = line_of(frame, code);
        if (text_is(shown->file, "<jostle>") &&
            (text_is(shown->function, "call") || text_is(shown->function, "main")))
            break; // The rest is ours.
        stack->python_count +=
            !text_is(shown->file, "<jostle>") && !text_is(shown->function, "<interpreter trampoline>");
    }
}

static void capture_safely(struct raw_stack *stack) {
    if (layout.known)
        guarded(capture, stack);
}
REGISTER(capture_python_stack, capture_safely);

static const struct classified *classify(const object *code) {
    struct classified *entry = &classified[hash_word((uintptr_t)code) % LENGTH_OF(classified)];
    if (entry->code == code)
        return entry;
    char name[80], file[32];
    copy_string(name, sizeof name, FIELD(object *, code, layout.name));
    copy_string(file, sizeof file, FIELD(object *, code, layout.file));
    // Thread.run() calls the target, which may be written in C.
    bool is_thread_setup = (text_find(file, "/threading.py") && !text_is(name, "run")) ||
                           text_find(file, "/_weakrefset.py") || text_is(file, "<jostle>");
    *entry =
        (struct classified){code, is_thread_setup, text_find(file, "importlib._bootstrap") != NULL, false};
    for (uint32_t i = 0; i < runtime.channel->aims.python_count; i++)
        entry->is_aimed |= runtime.channel->aims.python[i] == hash_text(name);
    return entry;
}

// Free-threaded builds give each thread its own copy of the bytecode, so only the low bits of a pointer
// count.
static uint32_t hash_of_place(const char *frame, const object *code) {
    uint32_t offset = FIELD(uint32_t, frame, layout.position);
    return (uint32_t)hash_pair((uintptr_t)code, py.version >= 0x030B ? offset & 0xFFF : offset);
}

static void peek(void *argument) {
    struct python_position *position = argument;
    char *frame = innermost_frame();
    while (frame && !code_of(frame))
        frame = FIELD(char *, frame, layout.previous);
    if (!frame) {
        position->is_thread_setup = this_thread && this_thread->started_by_interpreter;
        return;
    }
    const struct classified *entry = classify(code_of(frame));
    position->is_thread_setup = entry->is_thread_setup;
    position->is_aimed = entry->is_aimed;
    position->hash = hash_of_place(frame, entry->code);
}

static void peek_safely(struct python_position *position) {
    if (layout.known && !runtime.shutting_down)
        guarded(peek, position);
}
REGISTER(locate_in_python, peek_safely);

// Finding a line takes a walk through the code's table, so the answers are kept. A code object's address may
// be used again, but hardly along with those of its name and its file.
static void read_line(void *argument) {
    static struct {
        uint64_t key;
        int32_t line;
        struct python_function function;
    } known[512];
    char *frame = innermost_frame();
    while (frame && !code_of(frame))
        frame = FIELD(char *, frame, layout.previous);
    if (!frame)
        return;
    object *code = code_of(frame), *name = FIELD(object *, code, layout.name),
           *file = FIELD(object *, code, layout.file);
    uint64_t key = hash_pair(hash_pair((uintptr_t)code, FIELD(uint32_t, frame, layout.position)),
                             (uintptr_t)name + (uintptr_t)file);
    __typeof__(&known[0]) entry = &known[key % LENGTH_OF(known)];
    if (entry->key != key) {
        entry->key = 0;
        entry->line = line_of(frame, code);
        copy_string(entry->function.name, sizeof entry->function.name, name);
        copy_string(entry->function.file, sizeof entry->function.file, file);
        entry->function.hash =
            (uint32_t)hash_pair(hash_text(entry->function.name), hash_text(entry->function.file)) | 1;
        entry->key = key;
    }
    *(struct python_line *)argument = (struct python_line){&entry->function, entry->line};
}

static void read_line_safely(struct python_line *found) {
    if (layout.known && !runtime.shutting_down)
        guarded(read_line, found);
}
REGISTER(find_python_line, read_line_safely);

static void walk_callers(void *argument) {
    enum { HASHED_CALLERS = 2, LONGEST_WALK = 24 };
    struct python_callers *callers = argument;
    int depth = 0;
    for (char *frame = innermost_frame(); frame && depth < LONGEST_WALK;
         frame = FIELD(char *, frame, layout.previous)) {
        const object *code = code_of(frame);
        if (code && depth && depth <= HASHED_CALLERS)
            callers->hash = (uint32_t)hash_pair(callers->hash, hash_of_place(frame, code));
        callers->has_import |= code && classify(code)->is_import;
        depth += code || depth;
    }
}

static void walk_callers_safely(struct python_callers *callers) {
    if (layout.known && !runtime.shutting_down)
        guarded(walk_callers, callers);
}
REGISTER(find_python_callers, walk_callers_safely);

static void count_frames(void *depth) {
    for (char *frame = innermost_frame(); frame; frame = FIELD(char *, frame, layout.previous))
        ++*(long *)depth;
}

long frames_depth(void) {
    long depth = 0;
    if (layout.known)
        guarded(count_frames, &depth);
    return depth;
}

static void copy_innermost_file(void *shown) {
    char *frame = innermost_frame();
    while (frame && !code_of(frame))
        frame = FIELD(char *, frame, layout.previous);
    if (frame)
        copy_string(((struct python_frame *)shown)->file, sizeof(struct python_frame){0}.file,
                    FIELD(object *, code_of(frame), layout.file));
}

bool frames_are_in_users_code(void) {
    struct python_frame frame = {0};
    if (layout.known && !runtime.shutting_down)
        guarded(copy_innermost_file, &frame);
    return frame.file[0] && !text_find(frame.file, "/lib/python3") && !text_find(frame.file, "-packages/") &&
           !text_has_prefix(frame.file, "<frozen ") && !text_is(frame.file, "<jostle>");
}

void python_note_stack(uintptr_t bottom, size_t size) {
    if (py.PyUnstable_ThreadState_SetStackProtection)
        py.PyUnstable_ThreadState_SetStackProtection(py.main_state, (void *)bottom, size);
    else if (py._Py_InitializeRecursionLimits)
        py._Py_InitializeRecursionLimits(py.main_state);
}
