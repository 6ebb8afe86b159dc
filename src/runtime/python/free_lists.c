// CPython keeps dead lists, tuples, dicts and floats for reuse, where no heap checker sees that they are
// dead. So each is moved to a new block just before it dies. The copy goes on the free list, and the block
// that stale pointers lead to is really freed. The lists stay as full as they would have been, so a run has
// the same scheduling points either way.
#include "runtime/heap/block.h"
#include "runtime/python/collector.h"
#include "runtime/python/objects.h"
#include "runtime/record/play.h"

enum {
    LONGEST_KEPT_TUPLE = 20,
    DEEPEST_MOVE = 8, // containers within containers
    TYPE_BYTES = 512, // more than any version's type object has
    DICT_WATCHERS = 0xFF,
    FIRST_WIDE_INT = 2 << 3, // the tag of an int of two digits
};

typedef void destructor(object *);
enum kept { LIST, TUPLE, DICT, FLOAT, INT, KEPT_COUNT };

static struct kept_type {
    object *type;
    destructor *dealloc;
    _Alignas(16) char twin[TYPE_BYTES]; // the type as it was
} kept[KEPT_COUNT];

static size_t moves;
static THREAD_LOCAL unsigned depth;

static void restore_types(void) {
    for (enum kept kind = 0; kind < KEPT_COUNT; kind++)
        if (kept[kind].type)
            FIELD(destructor *, kept[kind].type, py.header_size + SLOT_DEALLOC) = kept[kind].dealloc;
}
REGISTER(on_child, restore_types);

static bool may_be_kept(enum kept kind, const object *dying) {
    size_t length = FIELD(size_t, dying, py.header_size);
    if (kind == DICT) // A watcher knows its dict by address.
        return py.version < 0x030C ||
               !(FIELD(uint64_t, dying, py.header_size + sizeof length) & DICT_WATCHERS);
    return kind == TUPLE ? length - 1 < LONGEST_KEPT_TUPLE : kind != INT || length < FIRST_WIDE_INT;
}

// Returns the copy, or the object itself if there is no memory.
static object *move(enum kept kind, object *dying) {
    object *type = kept[kind].type;
    ssize_t items = kind == TUPLE ? FIELD(ssize_t, dying, py.header_size) : kind == INT;
    size_t size = type_slot(type, SLOT_BASIC_SIZE) + (size_t)items * type_slot(type, SLOT_ITEM_SIZE);
    bool is_container = kind <= DICT;
    if (is_container)
        py.PyObject_GC_UnTrack(dying);
    // Without the GIL a container must lie in the collector's own heap. With it, that call could collect.
    bool has_own_heap = is_container && py.free_threaded;
    size_t head = is_container && !py.free_threaded ? gc_head_size() : 0;
    char *copy = !has_own_heap   ? py.PyObject_Malloc(head + size)
                 : kind == TUPLE ? (void *)py._PyObject_GC_NewVar(type, items)
                                 : (void *)py._PyObject_GC_New(type);
    if (!copy)
        return dying;
    block_forget_origin();
    copy_bytes(copy, (char *)dying - head, head + size);
    (has_own_heap ? py.PyObject_GC_Del : py.PyObject_Free)((char *)dying - head);
    return (object *)(copy + head);
}

static void deallocate(enum kept kind, object *dying) {
    struct kept_type *of = &kept[kind];
    struct thread *self = scheduled_thread();
    if (type_of(dying) != of->type)
        return of->dealloc(dying);
    // As an object of the twin type it goes on no free list. A leak then has a block of its own, and CPython
    // bounds the depth of the teardown, which it does only for a type with the usual destructor.
    if (runtime.channel->request.mode == MODE_LEAKS || depth >= DEEPEST_MOVE) {
        FIELD(void *, dying, py.header_size - sizeof(void *)) = of->twin;
        return of->dealloc(dying);
    }
    if (self && !self->allocating && may_be_kept(kind, dying)) {
        self->allocating = self->freeing = true;
        dying = move(kind, dying);
        self->allocating = self->freeing = false;
        if (++moves == MAX_FREE_LISTS) {
            count_loss(LIMIT_FREE_LISTS, 1);
            restore_types();
        }
    }
    depth++;
    of->dealloc(dying);
    depth--;
}

#define DESTRUCTOR(kind)                           \
    static void deallocate_##kind(object *dying) { \
        deallocate(kind, dying);                   \
    }
DESTRUCTOR(LIST)
DESTRUCTOR(TUPLE)
DESTRUCTOR(DICT)
DESTRUCTOR(FLOAT)
DESTRUCTOR(INT)

void free_lists_learn(void) {
    object *const types[] = {(object *)py.PyList_Type, (object *)py.PyTuple_Type, (object *)py.PyDict_Type,
                             (object *)py.PyFloat_Type,
                             py.version >= 0x030E ? (object *)py.PyLong_Type : NULL};
    for (enum kept kind = 0; py.has_known_layouts && !runtime_is_first_world() && kind < KEPT_COUNT; kind++)
        if (types[kind] && read_safely(kept[kind].twin, (uintptr_t)types[kind], TYPE_BYTES)) {
            kept[kind].type = types[kind];
            kept[kind].dealloc = (destructor *)type_slot(types[kind], SLOT_DEALLOC);
        }
}

static void replace_destructors(void) {
    static destructor *const ours[] = {deallocate_LIST, deallocate_TUPLE, deallocate_DICT, deallocate_FLOAT,
                                       deallocate_INT};
    const struct choice *heap = play_find(CHOICE_HEAP, 0);
    if (heap && choice_value(heap) == HEAP_REUSE)
        return;
    for (enum kept kind = 0; kind < KEPT_COUNT; kind++)
        if (kept[kind].type)
            FIELD(destructor *, kept[kind].type, py.header_size + SLOT_DEALLOC) = ours[kind];
}
REGISTER(on_run_begin, replace_destructors);
