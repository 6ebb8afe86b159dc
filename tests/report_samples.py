"""Made-up cases and campaigns in the format of docs/cases.md, with the source files that they name."""

import json
import os
import random

CACHE_C = """\
#include <Python.h>

static struct entry *table[SLOTS];

static struct entry *entry_new(PyObject *value)
{
    struct entry *entry = malloc(sizeof *entry);
    if (entry)
        entry->value = Py_NewRef(value);
    return entry;
}

static PyObject *cache_get(PyObject *self, PyObject *key)
{
    struct entry *entry = table[slot_of(key)];
    if (!entry)
        Py_RETURN_NONE;
    Py_BEGIN_ALLOW_THREADS
    record_hit(key);
    Py_END_ALLOW_THREADS
    return Py_NewRef(entry->value);
}

static PyObject *cache_size(PyObject *self, PyObject *unused)
{
    Py_ssize_t size = 0;
    for (size_t slot = 0; slot < SLOTS; slot++)
        size += table[slot] != NULL;
    return PyLong_FromSsize_t(size);
}

static void cache_evict(size_t slot)
{
    struct entry *entry = table[slot];
    table[slot] = NULL;
    free(entry);
}
"""

TEST_PY = """\
import threading

import cache


def reader():
    cache.get("a")


def writer():
    cache.put("a", 2)


def test_two_writers():
    cache.put("a", 1)
    threads = [threading.Thread(target=job) for job in (reader, writer)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
"""

MODULE = "/opt/venv/lib/python3.13/site-packages/cache.cpython-313-x86_64-linux-gnu.so"
THREADING = "/usr/lib/python3.13/threading.py"


def ours(function, line):
    return {
        "function": function,
        "file": "src/cache.c",
        "line": line,
        "module": MODULE,
        "offset": 4096 + line,
    }


def cpython(function):
    return {"function": function, "module": "/usr/lib/libpython3.13.so.1.0", "offset": 0x1A2B30}


def libc(function):
    return {"function": function, "module": "/lib/x86_64-linux-gnu/libc.so.6", "offset": 0x891F5}


def python(function, line, file="tests/test_cache.py"):
    return {"function": function, "file": file, "line": line}


CALLS = [
    cpython(name) for name in ("cfunction_vectorcall_O", "PyObject_Vectorcall", "_PyEval_EvalFrameDefault")
]
THREAD_START = [cpython("thread_run"), cpython("pythread_wrapper"), libc("start_thread"), libc("clone3")]
BOOTSTRAP = [python(name, 992, THREADING) for name in ("run", "_bootstrap_inner", "_bootstrap")]


def thread(number, native, python_frames=(), state=None, failed=False):
    return {
        "id": number,
        "failed": failed,
        "state": state,
        "native": [*native, *CALLS, *THREAD_START],
        "python": [*python_frames, *BOOTSTRAP],
    }


def turn(number, steps, ends, *choices):
    return {"thread": number, "steps": steps, "ends": ends, "choices": list(choices)}


def row(number, native, python_frame, text):
    return {"thread": number, "native": native, "python": python_frame, "text": text}


def choice(lever, number, text, native=()):
    return {"kind": lever, "lever": lever, "thread": number, "step": 7, "text": text, "native": list(native)}


def target(**changes):
    return {
        "label": "tests/test_cache.py:test_two_writers",
        "form": "function",
        "path": "tests/test_cache.py",
        "function": "test_two_writers",
        "python": "/opt/venv/bin/python3",
        "folder": "/builds/another-machine/cache",
        "sanitizer": "none",
        **changes,
    }


def minimal(**changes):
    return {"format": 1, "target": target(), "kind": "segv", "signature": "segv in a < b < c", **changes}


def use_after_free(**changes):
    reader, writer = python("reader", 7), python("writer", 11)
    evicting = [libc("free"), {**ours("cache_evict", 36), "inlined": True}, ours("cache_put", 44)]
    case = minimal(
        kind="heap-use-after-free",
        signature="heap-use-after-free in cache_get",
        message="read of 8 bytes from freed memory",
        faults=["schedule", "gc"],
        blame={"module": "cache", "owner": "target"},
        replays={"failed": 10, "tried": 10},
        first_run=41,
        first_seconds=0.3,
        binaries=[{"path": MODULE, "build_id": "5f2c9e01aa"}],
        choices=[
            choice("schedule", 1, "is stopped", [ours("cache_get", 19)]),
            choice("gc", 2, "starts a collection", [ours("cache_put", 43)]),
        ],
        threads=[
            thread(0, [libc("pthread_join")], [python("test_two_writers", 20)], "waits for T1 to end"),
            thread(1, [ours("cache_get", 21)], [reader], failed=True),
        ],
        memory={
            "size": 48,
            "offset": 8,
            "allocated": {
                "thread": 0,
                "native": [libc("malloc"), ours("entry_new", 7), ours("cache_put", 46), *CALLS],
                "python": [python("test_two_writers", 15)],
            },
            "freed": {"thread": 2, "native": [*evicting, *CALLS], "python": [writer, *BOOTSTRAP]},
        },
        timeline=[
            turn(0, 1200, "block"),
            turn(1, 85, "switch", 0),
            turn(0, 30, "block"),
            turn(2, 410, "exit", 1),
            turn(1, 3, "failure"),
        ],
        story=[
            row(1, ours("cache_get", 19), reader, "has read the entry, and is stopped"),
            row(2, ours("cache_evict", 36), writer, "frees it"),
            row(1, ours("cache_get", 21), reader, "reads it again"),
        ],
        output="warming the cache\n\nreader started\n",
    )
    return {**case, **changes}


def deadlock(bystanders=0):
    def waiter(number, function, state):
        return thread(number, [libc("pthread_mutex_lock"), ours(function, 15)], [python("reader", 7)], state)

    first = bystanders + 1
    crowd = [waiter(n, "cache_size", f"waits for a mutex that T{first} holds") for n in range(1, first)]
    return minimal(
        kind="deadlock",
        signature="deadlock in cache_get < cache_evict",
        faults=["schedule"],
        replays={"failed": 10, "tried": 10},
        choices=[choice("schedule", first, "is stopped", [ours("cache_get", 15)])],
        threads=[
            *crowd,
            waiter(first, "cache_get", f"waits for a mutex that T{first + 1} holds"),
            waiter(first + 1, "cache_evict", f"waits for the GIL, which T{first} holds"),
        ],
        timeline=[turn(first, 20, "switch", 0), turn(first + 1, 40, "block"), turn(first, 2, "block")],
    )


def stack_overflow():
    cycle = [ours("node_dealloc", 60), ours("node_clear", 52)]
    return minimal(
        kind="stack-overflow",
        signature="stack-overflow in node_clear < node_dealloc",
        faults=["stack"],
        replays={"failed": 10, "tried": 10},
        choices=[choice("stack", 1, "has a stack of 128 KiB")],
        threads=[thread(1, [*cycle * 400, ours("tree_drop", 70)], [python("writer", 11)], failed=True)],
        timeline=[turn(0, 50, "block"), turn(1, 9000, "failure", 0)],
    )


def stress_only():
    return minimal(
        signature="segv in cache_size",
        faults=[],
        replays={"failed": 0, "tried": 10},
        threads=[thread(3, [ours("cache_size", 28)], failed=True)],
    )


def crowded(threads=500, turns=5000, choices=300):
    """An unshrunk case in which no two threads look alike. Its one fault comes early."""
    timeline = [turn(n * 7 % threads, n % 900 + 1, "block") for n in range(turns)]
    made = [choice("alloc", timeline[100]["thread"], "fails to allocate", [ours("entry_new", 7)])]
    timeline[100]["choices"] = [0]
    for n in range(1, choices):
        timeline[n * 16].update(ends="switch", choices=[n])
        made.append(choice("schedule", timeline[n * 16]["thread"], "is stopped", [ours("cache_get", 19)]))
    timeline[-1]["ends"] = "failure"
    last = timeline[-1]["thread"]
    return minimal(
        signature="segv in entry_new",
        faults=["schedule", "alloc"],
        replays={"failed": 9, "tried": 10},
        choices=made,
        timeline=timeline,
        threads=[
            thread(n, [ours("entry_new", n + 1)], state="can run", failed=n == last) for n in range(threads)
        ],
    )


def campaign(findings=(), **changes):
    return {
        "format": 1,
        "target": target(),
        "runs": 4120,
        "seconds": 12.5,
        "seed": 7,
        "levers": {
            "schedule": {"chances": 1830, "fired": 3900},
            "gc": {"chances": 64, "fired": 1030},
            "signal": {"chances": 0, "fired": 0},
        },
        "coverage": [[0.01 * 1.5**n, 40 + 52 * n - n * n] for n in range(17)],
        "findings": list(findings),
        "notes": ["The target installs no signal handler, so the signal lever did nothing."],
        **changes,
    }


HOSTILE = (
    "</title></pre></svg></details>\"'><script>document.title='run'</script>"
    "<img src=x onerror=alert(1)>]]>&amp;"
    "\n```\n# forged @someone [link](file:///x) {0} %s%n ```` \x1b[31m\x07\r\u202e\uffff\nreplay  forged"
)


def with_hostile_text(value, key=None):
    """The same case or campaign, with HOSTILE in every text that a target can choose."""
    if isinstance(value, dict):
        return {
            name + (HOSTILE if key == "levers" else ""): with_hostile_text(member, name)
            for name, member in value.items()
        }
    if isinstance(value, list):
        return [with_hostile_text(item, key) for item in value]
    return value + HOSTILE if isinstance(value, str) and key not in ("ends", "findings") else value


def write_sources(folder):
    for name, text in (("src/cache.c", CACHE_C), ("tests/test_cache.py", TEST_PY)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_case(folder, case):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.json").write_text(json.dumps(case))
    return folder


def write_output(folder, cases, **changes):
    """An output folder that holds `cases`, a dict from folder name to case."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in cases.items():
        write_case(folder / name, case)
    (folder / "campaign.json").write_text(json.dumps({**campaign(cases), **changes}))
    return folder


def write_hostile(folder):
    case = with_hostile_text(use_after_free(status="new", reason="because"))
    case["output"] += "\n" + "`" * 300 + "\n<img src=x>\n"
    write_case(folder / os.fsdecode(b"<b>`\xff"), case)
    (folder / "campaign.json").write_text(json.dumps(with_hostile_text(campaign())))


def write_mangled(folder, count=150, seed=1):
    """Output folders in which some members hold a value of another type, or an extreme one."""
    dice = random.Random(seed)
    wrong = [
        None,
        True,
        "",
        "T1",
        0,
        -1,
        2**31,
        2**63 - 1,
        -(2**63),
        1e308,
        -1e308,
        1e-300,
        [],
        {},
        [[]],
        [None],
    ]

    def mangle(value, odds):
        if dice.random() < odds:
            return dice.choice(wrong)
        if isinstance(value, dict):
            return {name: mangle(member, odds) for name, member in value.items()}
        return [mangle(item, odds) for item in value] if isinstance(value, list) else value

    for n in range(count):
        odds = dice.choice([0.03, 0.1, 0.3])
        case = dice.choice([use_after_free, deadlock, stack_overflow, lambda: crowded(20, 200, 10)])()
        case = {name: mangle(member, odds) for name, member in case.items()}
        case.update(format=1, kind=dice.choice(["segv", "deadlock"]), signature=f"segv in cache_get < f{n}")
        changes = {
            name: mangle(member, odds) for name, member in campaign(["case"]).items() if name != "format"
        }
        write_output(folder / str(n), {"case": case}, **changes)
