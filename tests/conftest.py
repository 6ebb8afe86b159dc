"""Runs the built tool as a user would. scripts/test builds it first."""

import collections
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("JOSTLE_BUILD", ROOT / "build"))
JOSTLE = BUILD / "bin" / "jostle"
FREE_THREADED = "3.14.7t"
SUPPORTED = [f"3.{minor}" for minor in range(6, 16)] + ["3.13t", "3.14t", "3.15t"]


def pytest_addoption(parser):
    parser.addoption(
        "--matrix",
        action="store_true",
        help="run only the tests that take the `python` fixture, on every supported version",
    )


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames and not parametrizes_python(metafunc.definition):
        versions = SUPPORTED if metafunc.config.getoption("matrix") else ["host", "free-threaded"]
        metafunc.parametrize("python", versions, indirect=True)


def parametrizes_python(test):
    return any("python" in mark.args[0] for mark in test.iter_markers("parametrize"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("matrix"):
        config.hook.pytest_deselected(items=[item for item in items if "python" not in item.fixturenames])
        items[:] = [item for item in items if "python" in item.fixturenames]


def pytest_terminal_summary(terminalreporter):
    skipped = collections.defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        skipped[report.longrepr[2].replace("Skipped: ", "", 1)].append(report.nodeid)
    if skipped:
        terminalreporter.section("skipped, and why", yellow=True)
    for reason, tests in sorted(skipped.items()):
        others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        terminalreporter.line(f"{reason}\n    {min(tests)}{others}")


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, f"{shlex.join(done.args)}\n{done.stdout}\n{done.stderr}"
    return done.stdout.strip()


@functools.lru_cache(maxsize=None)
def try_to_install(specs):
    return subprocess.run([ROOT / "scripts" / "get-python", *specs], capture_output=True, text=True)


def get_python(*specs):
    """The path of an interpreter from conda-forge: get_python("3.14t", "pytest"). Skips if there is none."""
    done = try_to_install(specs)
    if done.returncode:
        pytest.skip(done.stderr.splitlines()[-1].replace("jostle: ", "", 1))
    return done.stdout.strip()


@functools.lru_cache(maxsize=None)
def headers_of(python):
    return output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")


def build_extension(name, *sources, python=sys.executable, flags=(), sanitizer=None, compiler="clang"):
    """Builds NAME.so, and returns its folder, for PYTHONPATH. Tests share that folder, so they only read it.

    Without a sanitizer the extension is built as any wheel would be. Otherwise it gets `jostle flags`.
    """
    command = [compiler, "-O1", "-g", "-shared", "-fPIC", "-isystem", headers_of(python)]
    command += ["-I", ROOT / "include", *sources, *flags]
    inputs = [*sources, *(ROOT / "include" / "jostle").glob("*.h")]
    inputs += [header for source in sources for header in Path(source).parent.glob("*.h")]
    if sanitizer:
        command += shlex.split(output_of(JOSTLE, "flags", "--sanitizer", sanitizer, "--cflags", "--ldflags"))
        command += ["-Qunused-arguments"]
        inputs += [BUILD / "lib" / "jostle" / "libjostle-instrument.a"]
    key = hashlib.sha256(repr(command).encode())
    for path in sorted(set(map(Path, inputs))):
        key.update(path.read_bytes())
    extension = BUILD / "tests" / "extensions" / key.hexdigest()[:12] / f"{name}.so"
    if not extension.exists():
        extension.parent.mkdir(parents=True, exist_ok=True)
        unfinished = extension.with_name(str(os.getpid()))
        output_of(*command, "-o", unfinished)
        unfinished.rename(extension)
    return extension.parent


@pytest.fixture(scope="session")
def free_threaded_python():
    return os.environ.get("JOSTLE_FREE_THREADED_PYTHON") or get_python(FREE_THREADED)


@pytest.fixture
def stripped_python():
    """A distribution's own interpreter, which names only the functions that it exports."""
    python = "/usr/bin/python3"
    if not os.path.exists(python) or output_of("nm", "--quiet", python):
        pytest.skip("the system has no stripped interpreter")
    return python


@pytest.fixture
def python(request):
    """Runs the test on this interpreter and on a free-threaded one, or with --matrix on every version."""
    if request.param == "free-threaded":
        return request.getfixturevalue("free_threaded_python")
    return sys.executable if request.param == "host" else get_python(request.param)


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def jostle(tmp_path):
    """jostle(*args, expect=STATUS) runs in an empty folder, and shows the output if the status is another."""

    def run(*args, expect=None, env=None, cwd=tmp_path, **options):
        command = [str(JOSTLE), *map(str, args)]
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        if expect is not None:
            assert done.returncode == expect, f"{' '.join(command)}\n{done.stdout}\n{done.stderr}"
        return Result(command, done.returncode, done.stdout, done.stderr)

    return run
