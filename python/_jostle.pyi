"""The runtime's built-in module. It exists only in an interpreter that Jostle started, and is private."""

from types import CodeType
from typing import Callable, NoReturn, TypeVar

_T = TypeVar("_T")

def attach() -> tuple[int, int, int]:
    """Hooks the interpreter. Returns the target's form, the fork point, and whether a lever collects."""

def serve() -> None:
    """Forks a run for each request, and returns in each."""

def settle() -> None:
    """Lets other threads run until they wait."""

def begin() -> tuple[int, int]:
    """Starts the tape. Returns the run's mode, and the milliseconds that stress may take."""

def call(function: Callable[[], object], /) -> object:
    """Calls the target. Allocations can fail only in here."""

def stop_failing() -> None: ...
def set_aside(aside: bool, /) -> None:
    """While set, the search sees this thread only in code in focus, or while another thread can run."""

def take(kind: str, /) -> int:
    """The value of the tape's whole-run choice of this kind, or -1."""

def draw() -> int:
    """The tape's next data byte."""

def selection() -> str:
    """Which test this run is to call, if the driver serves a suite."""

def python_folder() -> bytes:
    """The folder that holds the `jostle` package, or nothing."""

def unobserved(function: Callable[[], _T], /) -> _T:
    """Calls a function with no scheduling point or fault in it. It must not wait for another thread."""

def keep_script(script: bytes, /) -> None:
    """The run as plain Python, for its case."""

def confine(folder: bytes, is_strict: bool = False, /) -> int:
    """See src/runtime/process/confine.h."""

def question() -> bytes:
    """What the supervisor asks of this run of an audit."""

def answer(text: bytes, /) -> int:
    """Adds to the run's answer, which survives a crash. False if there is no room."""

def announce(call: bytes, /) -> int:
    """Names the call that comes next. False if the run should end instead."""

def watch_call(lane: int, function: Callable[[], _T], /) -> _T:
    """Makes a call under test. An audit's traces see nothing else."""

def hurry(is_wanted: bool, /) -> None:
    """Counts no scheduling points from now on, but in observed(), watch_call() or beside a thread."""

def observed(function: Callable[[], _T], /) -> _T: ...
def make_subject(function: Callable[[], _T], /) -> _T:
    """Makes the object that calls will share, and notes which memory is its."""

def code_reached() -> int:
    """Grows whenever a watched call runs code in focus that none has run before."""

def is_in_focus(address: int, /) -> int: ...
def excuse(cause: str, /) -> None:
    """Records that this lever, or "arguments" that were generated, may explain what follows."""

def let_exception_pass(error: BaseException, traceback: object, is_in_library: bool = False) -> int:
    """Whether something that was injected explains an exception. If so, records that one was let pass."""

def count_finalized(count: int, /) -> int: ...
def is_first_world() -> int:
    """Whether the run is of a case that release 0.1.0 stored."""

def print_traceback(traceback: object, file: object) -> None:
    """With the interpreter's C code, which imports nothing."""

def is_run() -> int:
    """False in a child that the target forked."""

def fail(kind: bytes, message: bytes, frames: list[tuple[bytes, bytes, int]], /) -> NoReturn: ...
def give_up(problem: bytes, /) -> NoReturn: ...
def join(thread: int, /) -> None:
    """Waits until a thread of the boot code's own has quite ended."""

def note_gil(module: bytes, /) -> None:
    """Records that a free-threaded build has its GIL on, and which import did that, if one did."""

def heap_in_use(python_blocks: int, /) -> int:
    """In blocks, or under a sanitizer in bytes."""

def begin_census() -> None: ...
def end_census() -> None: ...
def blame_survivor() -> tuple[int, bytes | None, int]:
    """Blames the census's oldest live block. Returns whether its stack was taken, its type and its size."""

def ask_leak_sanitizer() -> None: ...
def blame_callable(form: int, function: object, /) -> None:
    """Blames the C code of a built-in function (0), method descriptor (1) or class (2)."""

def end() -> None:
    """Ends the run. Returns only if the interpreter is to finalize."""

def frames_learn(
    inner: CodeType, outer: CodeType, name: str, file: str, code_size: int, strings: tuple[str, ...], /
) -> None: ...
def gc_learn_thresholds(first: int, head_size: int, /) -> None: ...
def gc_learn_survivors(count: int, /) -> None: ...
def gc_on_phase(phase: str, details: dict[str, int], /) -> None: ...
def gc_set_actor(actor: Callable[[int, int], None], /) -> None: ...
def part(name: str, /) -> str:
    """The source of one of the files in python/boot."""

def has_native_slots(kind: type, written_in_python: type, /) -> int:
    """Whether the type's tp_dealloc is not the one that every class statement gets."""

def add_interrupt_handler(file: bytes, first: int, last: int, /) -> None:
    """KeyboardInterrupt is caught around these lines of a file whose path ends like this."""

def uses_lever(name: str, /) -> int: ...
def names_lever(name: str, /) -> int:
    """Whether the user asked for this lever by name."""

def has_excuse(lever: str, /) -> int:
    """Whether this lever has injected a fault that may explain an exception."""

def withdraw_excuse(lever: str, /) -> None: ...
def failed_call() -> tuple[int, bytes, bytes, int] | None:
    """After just one faulted call: its errno or 0, and the Python function, file and line that made it."""
