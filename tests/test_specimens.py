"""Specimens, their twins and the classic patterns pass when nothing disturbs them."""

import resource
import signal
import subprocess

import pytest
from conftest import BUILD, ROOT

SPECIMENS = ["heap-race", "signal-unwind", "finalized-handle", "recycled-operator", "deep-teardown"]
PATTERNS = ["order-violation", "atomicity-violation", "two-stage", "lost-wakeup", "lock-order", "aba"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def reproduce(*args, **options):
    return run(ROOT / "scripts" / "reproduce", *args, **options)


def passes_plainly(*command):
    """A real race can strike by chance, on a busy machine above all, but not three times running."""
    return any(run(*command).returncode == 0 for _ in range(3))


@pytest.mark.parametrize("name", SPECIMENS)
def test_specimen_passes_plainly(name):
    assert passes_plainly(ROOT / "scripts" / "reproduce", name, "--plain")


@pytest.mark.parametrize("name", SPECIMENS)
def test_twin_passes_plainly(name):
    done = reproduce(name, "--fixed", "--plain")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("options, status", [([], -signal.SIGSEGV), (["--fixed"], 0)])
def test_only_the_buggy_teardown_overflows_a_small_stack(options, status):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (256 * 1024, 256 * 1024))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = ["deep-teardown", "--plain", *options]
    reproduce(*command)  # The compiler needs more stack than that.
    assert reproduce(*command, preexec_fn=limit).returncode == status


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "name a crash"),
        (["heap"], "unknown name 'heap'; choose from heap-race, "),
        (["heap-race", "--python"], "--python needs a value"),
        (["heap-race", "--python=/bin/true"], "'/bin/true' is not a Python 3 interpreter"),
        (["heap-race", "--sanitizer", "memory"], "unknown sanitizer 'memory'"),
        (["heap-race", "--plain", "--runs", "5"], "--plain runs without Jostle"),
        (["heap-race", "--real", "--python", "python3"], "--real brings its own interpreter"),
        (["finalized-handle", "--real", "--fixed"], "no stable release of MXNet has the fix"),
    ],
)
def test_bad_usage_is_named(args, message):
    done = reproduce(*args)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("threads", ["2", "100"])
@pytest.mark.parametrize("name", PATTERNS)
def test_fixed_pattern_passes(name, threads):
    done = run(BUILD / "patterns" / f"{name}-fixed", threads)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("threads", ["1", "101", "two"])
def test_pattern_refuses_a_bad_thread_count(threads):
    done = run(BUILD / "patterns" / "aba", threads)
    assert done.returncode == 2
    assert "2 to 100 threads" in done.stderr
