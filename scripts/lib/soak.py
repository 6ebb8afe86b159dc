"""The checks of scripts/soak. Arguments: the build folder, the long campaign's seconds, and checks' names."""

from __future__ import annotations

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD, SECONDS = Path(sys.argv[1]), int(sys.argv[2])
JOSTLE = BUILD / "bin" / "jostle"
WORKLOADS = Path(__file__).resolve().parents[2] / "tests" / "workloads"
USUAL_CORPUS, PERSISTENT_RUNS = 100, 1_000_000
SLACK_MIB, SLACK_DESCRIPTORS = 16, 4


def start(folder: Path, *arguments: object) -> subprocess.Popen[bytes]:
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    return subprocess.Popen(
        [str(JOSTLE), "run", "--seed", "1", "--jobs", "1", "--json", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def family(pid: int, depth: int) -> list[int]:
    """The process, and its descendants down to this depth."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if depth else []
    except OSError:
        return []
    return [pid, *(each for child in children for each in family(int(child), depth - 1))]


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def usage(supervisor: int) -> tuple[float, int]:
    """MiB and descriptors of the supervisor, its keeper and its driver."""
    pids = family(supervisor, 2)
    return sum(map(resident_mib, pids)), sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


def long_campaign(folder: Path) -> bool:
    campaign = start(folder, "--time", SECONDS, "--keep-going", f"{WORKLOADS}/correct.py:locks_and_queues")
    samples = []
    for wait in (0.5, 0.45):  # The search's tables fill in the first half.
        time.sleep(SECONDS * wait)
        if campaign.poll() is not None:
            print(f"long campaign: it ended early, with status {campaign.returncode}")
            return False
        samples.append(usage(campaign.pid))
    result = json.loads(campaign.communicate()[0])
    (memory_before, open_before), (memory, open_now) = samples
    print(
        f"long campaign: {result['runs']} runs, {len(result['findings'])} findings; over its second half, "
        f"{memory_before:.0f} to {memory:.0f} MiB and {open_before} to {open_now} descriptors"
    )
    is_flat = memory <= 1.1 * memory_before + SLACK_MIB and open_now <= open_before + SLACK_DESCRIPTORS
    return is_flat and campaign.returncode == 0


def folder_of(pid: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:  # It has ended.
        return None


def working_in(folder: Path) -> list[str]:
    return [pid for pid in os.listdir("/proc") if pid.isdigit() and folder_of(pid) == str(folder)]


def random_kills(folder: Path) -> bool:
    chance, rounds, cases, faults = random.Random(1), max(SECONDS // 10, 4), 0, 0
    for number in range(rounds):
        here = folder / str(number)
        campaign = start(here, "--keep-going", f"{WORKLOADS}/unruly.py:races_and_leaves_daemons")
        time.sleep(chance.uniform(0, 3))
        try:
            os.kill(chance.choice(family(campaign.pid, 3)), signal.SIGKILL)
        except ProcessLookupError:  # a run that had just ended
            pass
        time.sleep(chance.uniform(0, 0.5))
        campaign.kill()
        campaign.communicate()
        deadline = time.monotonic() + 30
        while working_in(here) and time.monotonic() < deadline:
            time.sleep(0.05)
        faults += len(working_in(here))
        for case in here.glob("jostle-out/[!.]*/"):
            if case.is_dir():
                cases += 1
                faults += subprocess.run([JOSTLE, "replay", case], capture_output=True).returncode != 1
    print(f"random kills: {rounds} campaigns left {cases} cases, and {faults} stray processes or bad cases")
    return not faults


def corpus_cost(folder: Path, tapes: int) -> float:
    """Processor seconds for a campaign with one run for each tape."""
    chance = random.Random(tapes)
    (folder / "corpus").mkdir(parents=True)
    for number in range(tapes):
        (folder / "corpus" / str(number)).write_bytes(bytes(chance.getrandbits(8) for _ in range(96)))
    before = os.times()
    campaign = start(
        folder, "--corpus", "corpus", "--runs", tapes, "--", BUILD / "programs/locks", "mutex_kinds"
    )
    if json.loads(campaign.communicate()[0])["runs"] != tapes or campaign.returncode:
        sys.exit(f"the campaign over {tapes} tapes did not finish cleanly")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def large_corpus(folder: Path) -> bool:
    usual, large = (corpus_cost(folder / str(n), n) for n in (USUAL_CORPUS, 10 * USUAL_CORPUS))
    print(f"corpus: {usual:.2f} s of CPU for {USUAL_CORPUS} tapes, {large:.2f} s for ten times as many")
    return large <= 10 * usual


def persistent_runs(folder: Path) -> bool:
    """Short inputs, so that libFuzzer's own corpus stays small."""
    folder.mkdir()
    harness = BUILD / "lib/jostle/harnesses/finalizer-fixed-address"
    command = [str(harness), "-seed=1", "-max_len=48", "-verbosity=0", f"-runs={PERSISTENT_RUNS}"]
    fuzzer = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    samples = []
    while fuzzer.poll() is None:
        samples.append(resident_mib(fuzzer.pid))
        time.sleep(0.5)
    if fuzzer.returncode:
        print(f"persistent runs: the harness ended with status {fuzzer.returncode}")
        return False
    early, late = max(samples[: len(samples) // 2]), max(samples[len(samples) // 2 :])
    print(f"persistent runs: at most {early:.0f} MiB in the first half, and {late:.0f} in the second")
    return late <= early + SLACK_MIB


def main() -> None:
    checks = {each.__name__: each for each in (long_campaign, random_kills, large_corpus, persistent_runs)}
    wanted = sys.argv[3:] or list(checks)
    if not set(wanted) <= set(checks):
        sys.exit("soak: choose checks from " + ", ".join(checks))
    with tempfile.TemporaryDirectory() as name:
        failed = [check for check in wanted if not checks[check](Path(name).resolve() / check)]
    print("soak: " + ("failed " + ", ".join(failed) if failed else "passed"))
    sys.exit(bool(failed))


main()
