"""Each way of installing gives a Jostle that works away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, build_extension, get_python, output_of
from slab_extension import SLAB, build_slab

C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s)\.so")
builds_from_scratch = pytest.mark.skipif(
    not os.environ.get("JOSTLE_SLOW_TESTS"), reason="compiles all of Jostle again; set JOSTLE_SLOW_TESTS=1"
)


def run(*command, cwd, expect=0, **variables):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    done = subprocess.run(command, cwd=cwd, env={**inherited, **variables}, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + (done.stderr if "--json" not in command else "")


def check_libraries(prefix):
    parts = prefix / "lib" / "jostle"
    for binary in (prefix / "bin" / "jostle", parts / "libjostle-runtime.so", *parts.glob("jostle-driver-*")):
        needed = dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary, cwd=prefix)))
        outside = {name for name, path in needed.items() if prefix not in Path(path).resolve().parents}
        assert "libc.so.6" in outside
        assert not [name for name in outside if not C_LIBRARY.match(name)], binary
        assert not [name for name in needed if "stdc++" in name], binary


def check_finds_and_replays(prefix, python, folder):
    shutil.copy(SLAB / "two_threads.py", folder)
    jostle = prefix / "bin" / "jostle"
    options = ["--json", "--python", python, "--faults=schedule", "--runs=500", "--seed=1", "--jobs=1"]
    result = json.loads(run(jostle, "run", *options, "two_threads.py:test_two_threads", cwd=folder, expect=1))
    (finding,) = result["findings"]
    assert "slab_take" in finding["signature"]
    assert "failed again in 2 of 2" in run(
        jostle, "replay", finding["case"], "--times=2", cwd=folder, expect=1
    )


def doctor(prefix, folder):
    return run(prefix / "bin" / "jostle", "doctor", "--python", sys.executable, cwd=folder)


def pip_install(source, folder, **variables):
    prefix = folder / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", prefix, cwd=folder)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        prefix / "bin" / "python",
        "install",
        source,
        cwd=folder,
        **variables,
    )
    return prefix


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", cwd=folder)
    return (folder / "first").rename(folder / "moved")


def test_a_cmake_installation_can_be_moved(installed, tmp_path):
    check_libraries(installed)
    build_slab(tmp_path)
    check_finds_and_replays(installed, sys.executable, tmp_path)
    assert len(re.findall(r"^ok +--sanitizer", doctor(installed, tmp_path), re.MULTILINE)) == 2
    path = str(installed / "lib" / "jostle" / "python")
    code = "import jostle, pytest_jostle.command as plugin; print(jostle.__file__, plugin.find_executable())"
    found = run(sys.executable, "-c", code, cwd=tmp_path, PYTHONPATH=path).split()
    assert found == [f"{path}/jostle/__init__.py", str(installed / "bin" / "jostle")]


def test_no_binary_looks_for_libraries_in_the_working_folder(tmp_path):
    for binary in ("bin/jostle", "lib/jostle/libjostle-runtime.so", "lib/jostle/jostle-driver-address"):
        (path,) = re.findall(
            r"path: \[(.*)\]", run("readelf", "-d", BUILD / binary, cwd=tmp_path, LC_ALL="C")
        )
        assert all(entry.startswith(("/", "$ORIGIN/")) for entry in path.split(":")), binary


def test_find_package(installed, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(User C)
        find_package(Jostle 0.1 REQUIRED)
        add_library(slab MODULE {SLAB}/slab.c)
        set_target_properties(slab PROPERTIES PREFIX "")
        target_include_directories(slab PRIVATE {sysconfig.get_path("include")})
        target_link_libraries(slab PRIVATE Jostle::headers)
        target_compile_options(slab PRIVATE -include jostle/annotations.h)
        jostle_instrument(slab)
        add_custom_target(version ALL COMMAND Jostle::jostle --version)
    """)
    run("cmake", "-G", "Ninja", ".", cwd=tmp_path, CC="clang", PATH=f"{installed}/bin:{os.environ['PATH']}")
    assert "jostle 0.1" in run("ninja", cwd=tmp_path)
    check_finds_and_replays(installed, sys.executable, tmp_path)


def test_missing_libraries_and_an_old_zydis_are_named_together(tmp_path):
    (tmp_path / "Zydis").mkdir()
    (tmp_path / "Zydis" / "Zydis.h").write_text("#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n")
    output = run(
        "cmake",
        "-G",
        "Ninja",
        ROOT,
        f"-DZYDIS_HEADERS={tmp_path}",
        cwd=tmp_path,
        expect=1,
        PKG_CONFIG_LIBDIR=str(tmp_path),
        PKG_CONFIG_PATH="",
    )
    assert "apt-get install libjansson-dev libdw-dev" in output
    assert "no Zydis 4 or later" in output or os.uname().machine != "x86_64"


def test_nothing_calls_a_function_that_glibc_2_28_lacks():
    """The wheel is built only by the slow tests, so this is what notices such a call in CI."""
    libraries = re.findall(r"=> (\S+/lib[cm]\.so\.6)", output_of("ldd", BUILD / "bin" / "jostle"))
    symbols = re.findall(r"(\w+)@+GLIBC_2\.(\d+)", output_of("nm", "-D", "--defined-only", *libraries))
    newer = {name for name, _ in symbols} - {name for name, minor in symbols if int(minor) <= 28}
    # New headers and a new libgcc choose these by themselves.
    implicit = re.compile(r"[fl]?stat(at)?(64)?|__isoc23_\w+|_dl_find_object")
    for binary in (BUILD / "bin" / "jostle", *(BUILD / "lib" / "jostle").glob("*.so")):
        needed = set(re.findall(r" U (\w+)@GLIBC", output_of("nm", "-D", binary)))
        assert "abort" in needed or "memcpy" in needed
        assert [name for name in needed & newer if not implicit.fullmatch(name)] == [], binary


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    return os.environ.get("JOSTLE_WHEEL") or output_of(ROOT / "scripts" / "wheel", folder)


@builds_from_scratch
def test_the_wheel_has_every_licence_and_names_no_build_folder(wheel, tmp_path):
    assert re.search(r"-py3-none-manylinux_2_28_\w+\.whl$", wheel)
    zipfile.ZipFile(wheel).extractall(tmp_path)
    (bundled,) = tmp_path.rglob("bundled")
    licensed = " ".join(folder.name for folder in (bundled / "licences").iterdir() if any(folder.iterdir()))
    owners = {"dw": "elfutils", "elf": "elfutils", "bz": "bzip2", "z": "zlib"}
    shared = {re.match("lib([a-z]+)", path.name.lower())[1] for path in bundled.glob("*/lib*.so*")}
    static = {"iberty", "gmime", "gcc", "compiler-rt", "stdc"}
    assert [name for name in shared | static if owners.get(name, name) not in licensed] == []
    for binary in [*tmp_path.rglob("bin/jostle"), *bundled.parent.glob("jostle-*"), *tmp_path.rglob("*.so*")]:
        for path in re.findall(r"path: \[(.*)\]", run("readelf", "-d", binary, cwd=tmp_path, LC_ALL="C")):
            assert all(entry.startswith("$ORIGIN") for entry in path.split(":")), binary


@builds_from_scratch
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_wheel_finds_bugs_on_glibc_2_28_with_no_compiler(wheel, tmp_path, installer):
    python = Path(get_python("3.11.17", "uv", "sysroot_linux-64=2.28"))
    prefix, root, work = python.parents[1], tmp_path / "root", tmp_path / "root" / "work"
    shutil.copytree(prefix / "x86_64-conda-linux-gnu" / "sysroot", root, symlinks=True)
    for folder in ("proc", "dev", "tmp", "work", prefix.relative_to("/")):
        (root / folder).mkdir(parents=True, exist_ok=True)
    mounts = 'mount --rbind /dev "$0/dev" && mount --bind "$1" "$0$1" && shift && exec "$@"'

    def inside(*command, expect=0):
        namespaces = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc"]
        enter = ["env", "-i", "HOME=/work", shutil.which("unshare"), f"--root={root}", "--wd=/work"]
        return run(*namespaces, "sh", "-c", mounts, root, prefix, *enter, *command, cwd=work, expect=expect)

    assert "2.28" in inside(python, "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))")
    name = Path(shutil.copy(wheel, work)).name
    if installer == "pip":
        inside(python, "-m", "pip", "install", "--no-index", "--user", name)
    else:
        inside(prefix / "bin" / "uv", "tool", "install", "--offline", "--python", python, f"./{name}")
    shutil.copy(SLAB / "two_threads.py", work)
    search = [
        "/work/.local/bin/jostle",
        "run",
        "--json",
        "--python",
        python,
        "--faults=schedule",
        "--runs=500",
    ]
    for sanitizer in ("none", "address", "thread"):
        # The extension is built outside, as a wheel of it would be.
        flags = [f"-fsanitize={sanitizer}"] if sanitizer != "none" else []
        shutil.copy(build_extension("slab", SLAB / "slab.c", python=python, flags=flags) / "slab.so", work)
        options = ["--seed=1", "--jobs=1", "--sanitizer", sanitizer, "two_threads.py:test_two_threads"]
        finding = json.loads(inside(*search, *options, expect=1))["findings"][0]
        assert "slab_" in finding["signature"] and finding["replays"] == {"failed": 10, "tried": 10}
        (work / "calm.py").write_text("def scenario(): pass")
        fuzz = [
            "fuzz",
            "--engine=libfuzzer",
            "--python",
            python,
            "--sanitizer",
            sanitizer,
            "--runs=5",
            "calm.py:scenario",
        ]
        inside(search[0], *fuzz)


@builds_from_scratch
def test_the_wheel(wheel, tmp_path):
    prefix = pip_install(wheel, tmp_path)
    check_libraries(prefix)
    build_slab(tmp_path)
    check_finds_and_replays(prefix, prefix / "bin" / "python", tmp_path)
    assert len(re.findall(r"^ok +--sanitizer", doctor(prefix, tmp_path), re.MULTILINE)) == 2
    assert (prefix / "include" / "jostle" / "annotations.h").is_file()
    pip_install("pytest", tmp_path)
    options = ["--jostle", "--jostle-faults=schedule", "--jostle-runs=500", "--jostle-seed=1"]
    assert "Jostle found segv" in run(
        prefix / "bin" / "pytest", *options, "two_threads.py", cwd=tmp_path, expect=1
    )


@builds_from_scratch
@pytest.mark.parametrize("compiler", ["", "gcc"])
def test_a_git_url(tmp_path, compiler):
    prefix = pip_install(f"git+{ROOT.as_uri()}", tmp_path, **({"CC": compiler} if compiler else {}))
    check_libraries(prefix)
    build_slab(tmp_path, compiler="gcc")
    check_finds_and_replays(prefix, prefix / "bin" / "python", tmp_path)
    row = r"^missing +--sanitizer .*Install clang" if compiler else r"^ok +--sanitizer"
    assert len(re.findall(row, doctor(prefix, tmp_path), re.MULTILINE)) == 2
