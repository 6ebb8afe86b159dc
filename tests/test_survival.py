"""Unruly targets and harsh surroundings: each ends in a clear result, and leaves nothing behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from conftest import BUILD, JOSTLE, ROOT

WORKLOADS = ROOT / "tests" / "workloads"
STUCK = BUILD / "programs" / "stuck"
COMMON = ["--seed", "1", "--jobs", "1", "--faults", "schedule", "--no-shrink", "--json"]


def unruly(function):
    return ["--python", sys.executable, f"{WORKLOADS}/unruly.py:{function}"]


def await_that(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def listed(folder):
    return [int(pid) for pid in (folder / "pids").read_text().split()] if (folder / "pids").exists() else []


def status_of(pid):
    """The state and the parent, or None once the process has ended."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None
    return None if state == "Z" else (state, int(parent))


@pytest.mark.parametrize(
    ("function", "runs"),
    [
        ("five_hundred_threads", 1),
        ("gigabytes_of_heap", 1),
        ("exits_at_once", 10),
        ("becomes_another_program", 10),
        ("own_signal_handlers", 10),
        ("subinterpreters", 5),
        ("greenlets", 30),
        ("finds_no_earlier_daemon", 5),
    ],
)
def test_an_unruly_but_correct_target(jostle, tmp_path, function, runs):
    if function == "subinterpreters":
        pytest.importorskip("_testcapi")
    if function == "gigabytes_of_heap" and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") < 4 << 30:
        pytest.skip("the machine has less than 4 GiB")
    result = jostle("run", *COMMON, "--runs", runs, *unruly(function), expect=0)
    assert result.json["runs"] > 0 and result.json["findings"] == []
    assert not any(map(status_of, listed(tmp_path)))


@pytest.mark.parametrize("function", ["closed_stdio", "redirected_stdio", "changed_folder"])
def test_a_bug_is_still_found_after(jostle, function):
    (finding,) = jostle("run", *COMMON, "--runs", 2000, *unruly(function), expect=1).json["findings"]
    assert finding["signature"].startswith("AssertionError in lost_update")
    assert finding["replays"]["failed"] == finding["replays"]["tried"]


def test_a_crash_is_seen_past_the_targets_own_handler(jostle):
    (finding,) = jostle("run", *COMMON, "--runs", 1, *unruly("crash_under_own_handler"), expect=1).json[
        "findings"
    ]
    assert finding["kind"] == "segv" and "faulthandler" not in finding["signature"]


def test_a_case_keeps_the_end_of_much_output(jostle, tmp_path):
    (finding,) = jostle("run", *COMMON, "--runs", 1, *unruly("much_output"), expect=1).json["findings"]
    description = tmp_path / finding["case"] / "case.json"
    assert json.loads(description.read_text())["output"].rstrip().endswith("the last line")
    assert description.stat().st_size < 1 << 18


@pytest.mark.parametrize(
    ("function", "limit", "expected"),
    [
        ("hangs", ["--run-timeout", 1], "did not end in 1 s (--run-timeout)"),
        ("stops_itself", ["--run-timeout", 0.2], "did not end in 0.2 s (--run-timeout)"),
        ("endless_output", ["--run-timeout", 0.5], "did not end in 0.5 s (--run-timeout)"),
        ("eats_memory", ["--memory-limit", 100], "more than 100 MiB (--memory-limit)"),
        ("fills_the_disk", ["--disk-limit", 50], "more than 50 MiB of disk (--disk-limit)"),
    ],
)
def test_a_limit_ends_the_run(jostle, tmp_path, function, limit, expected):
    (tmp_path / "tmp").mkdir()
    result = jostle("run", *COMMON, *limit, *unruly(function), env={"TMPDIR": f"{tmp_path}/tmp"}, expect=2)
    assert expected in result.stderr
    assert (
        function == "stops_itself" or f"It was in {function}" in result.stderr or "tempfile" in result.stderr
    )
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_limit_holds_during_the_import_too(jostle, tmp_path):
    (tmp_path / "greedy.py").write_text("import unruly\nunruly.eats_memory()\n")
    arguments = ["--memory-limit", 100, "--python", sys.executable, "greedy.py:f"]
    result = jostle("run", *COMMON, *arguments, env={"PYTHONPATH": str(WORKLOADS)}, expect=2)
    assert "passed its --memory-limit while it was being loaded" in result.stderr


@pytest.fixture
def start(tmp_path):
    """Starts a campaign in a process group of its own, as a shell would."""
    (tmp_path / "tmp").mkdir()
    started = []

    def run(*arguments):
        started.append(
            subprocess.Popen(
                [JOSTLE, "run", *COMMON, "--time", "300", *arguments],
                cwd=tmp_path,
                env={**os.environ, "TMPDIR": f"{tmp_path}/tmp"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield run
    for campaign in started:
        campaign.kill()
        campaign.communicate()


@pytest.mark.parametrize("victim", ["run", "driver", "keeper", "supervisor", "group"])
def test_kill_9_leaves_no_process_and_no_file(start, tmp_path, victim):
    campaign = start(*unruly("leaves_daemons_and_hangs"))
    await_that(lambda: len(listed(tmp_path)) == 3)
    family = {"run": listed(tmp_path)[-1], "supervisor": campaign.pid, "group": -campaign.pid}
    family["driver"] = status_of(family["run"])[1]
    family["keeper"] = status_of(family["driver"])[1]
    os.kill(family[victim], signal.SIGKILL)
    errors = campaign.communicate(timeout=120)[1]
    if victim not in ("supervisor", "group"):
        assert campaign.returncode == 2 and "killed from outside" in errors
    await_that(lambda: not any(map(status_of, [*listed(tmp_path), family["driver"], family["keeper"]])))
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_campaign_keeps_its_findings(jostle, start, tmp_path, ending):
    campaign = start("--keep-going", *unruly("races_and_leaves_daemons"))
    await_that(lambda: list(tmp_path.glob("jostle-out/[!.]*/case.json")))
    os.killpg(campaign.pid, ending)
    printed = campaign.communicate(timeout=120)[0]
    if ending == signal.SIGKILL:
        await_that(lambda: not any(map(status_of, listed(tmp_path))))
    else:
        assert campaign.returncode == 1 and len(json.loads(printed)["findings"]) == 1
        assert not any(map(status_of, listed(tmp_path))) and list((tmp_path / "tmp").iterdir()) == []
    jostle("replay", next(tmp_path.glob("jostle-out/[!.]*/case.json")), expect=1)


def test_jostle_itself_with_closed_stdio_and_many_descriptors(tmp_path):
    def crowd():
        for fd in range(3, 196):
            os.dup2(0, fd)
        os.closerange(0, 3)

    command = [JOSTLE, "run", *COMMON, "--runs", "1", "--", STUCK, "deadlock"]
    assert (
        subprocess.run(command, cwd=tmp_path, preexec_fn=crowd, close_fds=False, timeout=120).returncode == 1
    )
    assert len(list(tmp_path.glob("jostle-out/*/case.json"))) == 1


def test_awkward_paths_a_read_only_folder_and_an_unprivileged_user():
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="jöstle: ü's ", dir="/tmp") as name:
        home, out = Path(name, "read only"), Path(name, "out ✓")
        for part in ("bin/jostle", "lib/jostle/libjostle-runtime.so", "programs/stuck"):
            (home / part).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILD / part, home / part)
        out.mkdir()
        for path, mode in ((Path(name), 0o755), (home, 0o555), (out, 0o777)):
            path.chmod(mode)

        def run(*arguments):
            options = {"cwd": home, "env": {"TMPDIR": str(out)}, "capture_output": True, "encoding": "utf-8"}
            return subprocess.run([home / "bin/jostle", *arguments], timeout=120, **options, **user)

        target = ["--runs", "500", "--", "programs/stuck", "crash_after_a_lost_update"]
        refused = run("run", *COMMON, *target)
        assert refused.returncode == 2 and "choose another folder with --out" in refused.stderr
        found = run("run", *COMMON, "--out", out, *target)
        assert found.returncode == 1, found.stderr
        assert run("replay", json.loads(found.stdout)["findings"][0]["case"]).returncode == 1


def test_address_randomization_that_cannot_be_turned_off(jostle):
    sandbox = {"LD_PRELOAD": str(BUILD / "programs" / "libprogram_fixed_personality.so")}
    result = jostle("run", *COMMON, "--runs", 2000, *unruly("changed_folder"), env=sandbox, expect=1)
    assert any("Address randomization cannot be turned off" in note for note in result.json["notes"])
    assert result.json["findings"][0]["replays"]["failed"] > 0


def test_a_crash_keeps_its_stack_when_the_targets_signal_stack_is_small(jostle, tmp_path):
    target = f"{ROOT}/tests/workloads/small_signal_stack.py:scenario"
    (finding,) = jostle("run", "--json", "--jobs", 1, "--runs", 1, target, expect=1).json["findings"]
    (thread,) = json.loads((tmp_path / finding["case"] / "case.json").read_text())["threads"]
    assert finding["kind"] == "segv" and thread["native"]
    assert [frame["function"] for frame in thread["python"]] == ["string_at", "scenario"]
