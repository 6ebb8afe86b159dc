"""`jostle nightly`: nights in a row, shards, kills and damage. The targets are the concurrency patterns."""

import json
import re
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as ElementTree

import pytest
from conftest import BUILD, JOSTLE, ROOT

PATTERNS = BUILD / "patterns"


def configure(folder, programs, runs=60, rest=""):
    lines = [f"runs: {runs}", "faults: schedule", "targets:"]
    for name, program in programs.items():
        lines += [f"  - name: {name}", f"    program: {PATTERNS / program}"]
    (folder / "jostle.yaml").write_text("\n".join(lines) + "\n" + rest)


def statuses(result):
    return [finding["status"] for finding in result["findings"]]


def signatures(result):
    return {finding["signature"] for finding in result["findings"]}


def start(folder, *args):
    command = [JOSTLE, "nightly", "--jobs", "1", "--json", *args]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def nightly(jostle):
    return lambda *args, **options: jostle("nightly", "--jobs", 1, "--json", *args, **options)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "jostle-nightly"


def test_a_finding_is_new_then_known_then_fixed_then_new_again(nightly, jostle, tmp_path, store):
    configure(tmp_path, {"bank": "lock-order"})
    first = nightly(expect=1)
    assert statuses(first.json) == ["new"]
    jostle("replay", first.json["findings"][0]["case"], expect=1)
    assert first.json == json.loads((store / "report/nightly.json").read_text())
    sarif = json.loads((store / "report/jostle.sarif").read_text())
    assert [result["baselineState"] for result in sarif["runs"][0]["results"]] == ["new"]

    second = nightly("--runs", 1, expect=0)
    assert statuses(second.json) == ["known"]
    assert "replays   deadlock" in second.stderr

    configure(tmp_path, {"bank": "lock-order-fixed"})
    third = nightly(expect=0).json
    assert statuses(third) == ["fixed"]
    assert "window was searched" in third["findings"][0]["reason"]
    assert statuses(nightly(expect=0).json) == []

    configure(tmp_path, {"bank": "lock-order"})
    [returned] = nightly("--runs", 1, expect=1).json["findings"]
    assert (returned["status"], returned["reason"]) == ("new", "it had been fixed")


def test_a_failure_that_was_only_missed_is_not_new_when_it_returns(nightly, tmp_path):
    configure(tmp_path, {"bank": "lock-order"})
    nightly(expect=1)
    configure(tmp_path, {"bank": "atomicity-violation-fixed"})
    [missed] = nightly("--runs", 1, expect=0).json["findings"]
    assert "not shown to be safe" in missed["reason"]
    configure(tmp_path, {"bank": "lock-order"})
    assert statuses(nightly(expect=0).json) == ["known"]


def test_a_known_case_is_found_again_after_a_rebuild_in_another_folder(nightly, jostle, tmp_path):
    sources = [ROOT / "targets/patterns" / name for name in ("atomicity_violation.c", "pattern.c")]
    for night, (level, status) in enumerate([("-O1", "new"), ("-O0", "known")]):
        project = tmp_path / f"checkout-{night}"
        project.mkdir()
        (project / "jostle.yaml").write_text(
            f"runs: 80\nbuild: clang -g {level} -pthread {sources[0]} {sources[1]} -o $JOSTLE_TARGET\n"
            "targets:\n  - name: shop\n    program: ./${JOSTLE_TARGET}\n    faults: [schedule]\n"
        )
        result = nightly("--config", project / "jostle.yaml", expect=int(status == "new")).json
        assert statuses(result) == [status]
        jostle("replay", result["findings"][0]["case"], expect=1)
        shutil.rmtree(project)


def test_a_suppression_hides_its_findings_and_no_others(nightly, tmp_path, store):
    rest = (
        "suppress:\n  - signature: deadlock in *\n    reason: waits for <upstream>\n"
        "  - signature: segv in gone\n    reason: stale\n"
    )
    configure(tmp_path, {"bank": "lock-order", "shop": "atomicity-violation"}, rest=rest)
    done = nightly("--only", "bank", expect=0)
    assert [(each["status"], each["reason"]) for each in done.json["findings"]] == [
        ("suppressed", "waits for <upstream>")
    ]
    assert "hid nothing" not in done.stderr
    assert "waits for &lt;upstream&gt;" in (store / "report/index.html").read_text()
    assert ElementTree.parse(store / "report/junit.xml").find("testsuite").get("skipped") == "1"
    whole = nightly(expect=1)
    assert statuses(whole.json) == ["new", "suppressed"]
    assert "jostle.yaml:11: this suppression hid nothing" in whole.stderr


def test_four_shards_with_one_killed_and_resumed_equal_an_unsharded_run(nightly, jostle, tmp_path, store):
    names = ["lock-order", "atomicity-violation", "two-stage", "order-violation"]
    configure(tmp_path, {name: name for name in names}, runs=120)
    whole = nightly("--out", "whole", expect=1).json
    assert len(signatures(whole)) >= len(names)

    for shard in (1, 2, 4):  # Each has a folder of its own, as on separate machines.
        assert nightly("--shard", f"{shard}/4", "--out", f"parts/{shard}").json["merged"] is False
    with start(tmp_path, "--shard", "3/4", "--out", "parts/3") as victim:
        next(line for line in victim.stderr if line.startswith(names[2]))
        victim.kill()
    assert victim.returncode == -signal.SIGKILL

    early = jostle("nightly", "merge", "parts", "--json", expect=1).json
    assert not early["complete"] and "3-of-4 has not finished" in early["warnings"][0]
    resumed = nightly("--shard", "3/4", "--out", "parts/3")
    begun = resumed.stderr.splitlines()
    assert f"{names[0]}.none" not in begun and f"{names[3]}.none" in begun

    merged = jostle("nightly", "merge", "parts", "--json", expect=1).json
    assert merged["complete"] and not merged["warnings"]
    assert signatures(merged) == signatures(whole)
    assert set(statuses(merged)) == {"new"}
    again = jostle("nightly", "merge", "parts", "--json", expect=1).json
    assert again["findings"] == merged["findings"]
    assert json.loads((store / "kept/state.json").read_text())["nights"] == 1


def test_a_search_that_is_killed_goes_on_with_the_rest_of_its_budget(nightly, tmp_path, store):
    configure(tmp_path, {"bank": "aba"}, runs=2000000000, rest="    args: 8\n")
    progress = store / "shards/1-of-1/shard.json"
    done = 0
    with start(tmp_path) as victim:
        while done < 20:
            assert victim.poll() is None
            time.sleep(0.05)
            if progress.exists():
                done = json.loads(progress.read_text())["jobs"].get("bank.none", {}).get("runs", 0)
        victim.kill()
    done = json.loads(progress.read_text())["jobs"]["bank.none"]["runs"]
    found = {
        json.loads(case.read_text())["signature"] for case in store.glob("shards/*/*/search/1/*/case.json")
    }
    resumed = nightly("--runs", done + 10)
    assert "bank.none, resumed" in resumed.stderr and "searched  10 runs" in resumed.stderr
    assert resumed.json["jobs"][0]["runs"] == done + 10
    assert found <= signatures(resumed.json)


def test_two_runs_on_one_folder_lose_nothing(nightly, tmp_path, store):
    configure(tmp_path, {"bank": "lock-order", "shop": "atomicity-violation"})
    runs = [start(tmp_path, "--only", name) for name in ("bank", "shop")]
    results = [json.loads(run.communicate()[0]) for run in runs]
    assert [run.returncode for run in runs] == [1, 1]
    assert json.loads((store / "kept/state.json").read_text())["nights"] == 2
    after = nightly("--runs", 1, expect=0).json
    assert statuses(after) == ["known", "known"]
    assert signatures(after) == signatures(results[0]) | signatures(results[1])


def test_a_damaged_shard_is_skipped_with_a_warning(nightly, jostle, tmp_path, store):
    configure(tmp_path, {"bank": "lock-order-fixed"}, runs=20)
    for shard in ("1/2", "2/2"):
        nightly("--shard", shard, expect=0)
    assert not (store / "kept").exists()
    (store / "shards/2-of-2/shard.json").write_text('{"format": 1, "id": "')
    (store / "shards/1-of-2/bank.none/survey.json").write_bytes(b"\xff")
    merged = jostle("nightly", "merge", "--json", expect=0)
    assert not merged.json["complete"]
    for warning in ("2-of-2/shard.json is damaged", "lacks shard 2/2", "survey.json is damaged"):
        assert warning in merged.stderr and warning in (store / "report/index.html").read_text()
    assert "the shard starts again" in nightly("--shard", "2/2", expect=0).stderr
    assert jostle("nightly", "merge", "--json", expect=0).json["complete"]
    assert "no shard to merge" in jostle("nightly", "merge", "nowhere", expect=2).stderr


BRANCHES = """\
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    void *block = malloc(100);
    if (!block)
        puts("only under the alloc lever");
    if (argc > 5)
        puts("never");
    free(block);
    return 0;
}
"""


@pytest.fixture
def branches(tmp_path):
    (tmp_path / "branches.c").write_text(BRANCHES)
    (tmp_path / "jostle.yaml").write_text(
        "runs: 30\ntargets:\n  - name: branches\n    program: ./branches\n"
        "    build: clang $(jostle flags --program --cflags --ldflags) branches.c -o branches\n"
    )


def test_line_coverage_counts_what_only_a_fault_reaches(nightly, branches, store):
    [file] = nightly(expect=0).json["lines"]
    lcov = (store / "report/coverage.lcov").read_text().splitlines()
    assert {"SF:branches.c", "DA:4,1", "DA:6,1", "DA:8,0", "DA:9,1"} <= set(lcov)
    assert file["lines"] - file["hit"] == 1 and f"LH:{file['hit']}" in lcov
    assert f"{file['hit']} of {file['lines']} lines" in (store / "report/index.html").read_text()


def test_the_corpus_drops_needless_tapes_and_sets_damaged_ones_aside(nightly, branches, store):
    kept = nightly(expect=0).json["jobs"][0]["corpus"]["kept"]
    corpus = store / "kept/corpus/branches.none"
    before = sorted(corpus.iterdir())
    assert len(before) == kept > 0
    (corpus / "0123456789abcdef.tape").write_bytes(before[0].read_bytes()[:14])
    (store / "kept/state.json").write_text("[")
    (store / "seeds").mkdir()
    (store / "seeds/unused-data").write_bytes(before[0].read_bytes() + b"\x80unused")
    with open(store.parent / "jostle.yaml", "a") as config:
        config.write("    seeds: jostle-nightly/seeds\n")
    shutil.rmtree(store / "shards")

    done = nightly("--runs", 1, expect=0)
    assert "0123456789abcdef.tape is damaged" in done.stderr and "state.json is damaged" in done.stderr
    assert done.json["jobs"][0]["corpus"] == {"kept": kept, "dropped": 1}
    assert sorted(corpus.glob("*.tape")) == before
    assert nightly("--runs", 1, expect=0).json["warnings"] == []


def test_a_python_target_gets_its_variables_and_a_broken_job_stops_no_other(nightly, tmp_path):
    (tmp_path / "check.py").write_text(
        "import os\ndef scenario():\n    assert os.environ['A'] + os.environ['B'] == 'top$none-given'\n"
    )
    (tmp_path / "jostle.yaml").write_text(
        "runs: 3\nenv: {A: top, B: top}\ntargets:\n"
        "  - {name: unbuilt, run: check.py, build: exit 3}\n"
        "  - {name: absent, run: absent.py}\n"
        "  - name: check\n    run: check.py:scenario\n    env:\n      B: $$${JOSTLE_SANITIZER}-${GIVEN}\n"
    )
    assert "jostle.yaml:8: env: the variable GIVEN is not set" in nightly(expect=2).stderr
    unbuilt, absent, check = nightly(expect=2, env={"GIVEN": "given"}).json["jobs"]
    assert unbuilt["error"].startswith("jostle.yaml:4: build: the command ended with status 3")
    assert absent["error"].startswith("jostle.yaml:5: run: cannot read")
    assert "error" not in check and check["runs"] == 3


HARNESS = """\
#include <stdint.h>
#include <stdlib.h>
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 1 && data[0] == 'J' && data[1] == 'o' && getenv("BUG"))
        __builtin_trap();
    return 0;
}
"""


def test_a_libfuzzer_harness_gets_the_same_statuses_and_a_minimal_corpus(nightly, jostle, tmp_path, store):
    (tmp_path / "parse.c").write_text(HARNESS)
    subprocess.run("clang -g -fsanitize=fuzzer,address parse.c -o parse".split(), cwd=tmp_path, check=True)
    (tmp_path / "seeds").mkdir()
    for seed in ("Jx", "Jy", "Jz", "Jo"):
        (tmp_path / "seeds" / seed).write_text(seed)
    (tmp_path / "jostle.yaml").write_text(
        "runs: 1\ntargets:\n  - {name: parse, harness: ./parse, seeds: seeds}\n"
    )
    first = nightly(expect=1, env={"BUG": "1"})
    [finding] = first.json["findings"]
    assert "LLVMFuzzerTestOneInput" in finding["signature"] and "parse.c:5" in first.stderr
    kept = [path.read_bytes() for path in (store / "kept/corpus/parse.none").iterdir()]
    assert len({b"Jx", b"Jy", b"Jz"} & set(kept)) == 1
    command = jostle("replay", finding["case"], expect=2).stderr.split("replays it: jostle ")[1].strip()
    assert command in first.stderr
    jostle(*command.split(), expect=1, env={"BUG": "1"})
    shutil.rmtree(tmp_path / "seeds")
    (tmp_path / "seeds").mkdir()
    assert statuses(nightly(expect=0, env={"BUG": "1"}).json) == ["known"]
    assert statuses(nightly(expect=0).json) == ["fixed"]


TARGET = "targets:\n  - name: a\n    run: a.py\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: targets: a config needs at least one"),
        ("- a\n", "1: targets: a config is made of"),
        ("tmie: 3\n" + TARGET, "1: tmie: no such key at the top; choose from format, time"),
        ("time: soon\n" + TARGET, "1: time: takes a time above 0"),
        ("time: 1\ntime: 2\n", "2: time: it was already given on line 1"),
        ("format: 2\nlater: 1\n", "1: format: this Jostle reads up to format 1"),
        ("sanitizers: [none, memory]\n" + TARGET, "1: sanitizers: unknown sanitizer 'memory'"),
        ("targets: a.py\n", "1: targets: takes a list"),
        ("targets:\n  - run: a.py\n", "2: name: every target needs one"),
        ("targets:\n  - name: ../a\n", "2: name: it names a folder"),
        ("targets:\n  - name: a\n", "2: run: a target needs"),
        (TARGET + "    time: 3\n", "4: time: no such key in a target"),
        (TARGET + "    module: b\n", "4: module: a target takes only one of"),
        (TARGET + "    runs: -1\n", "4: runs: takes a whole number"),
        (TARGET + "    leaks: maybe\n", "4: leaks: takes true or false, not 'maybe'"),
        (TARGET + "    faults: [gc, gremlins]\n", "4: faults: unknown lever 'gremlins'"),
        (TARGET + "    env: [A=1]\n", "4: env: takes lines of the form"),
        (TARGET + "    args: &a [*a]\n", "4: args: takes a word, or a list"),
        (TARGET + "    python: ${OPEN\n", "4: python: ${OPEN has no closing brace"),
        (TARGET + "  - {name: a, run: b.py}\n", "4: name: the target on line 2 is also called a"),
        (TARGET + "suppress:\n  - signature: segv in f\n", "5: reason: every suppression needs one"),
        (TARGET + "suppress:\n  - {signature: '*', reason: r}\n", "5: signature: this would hide every"),
        (TARGET + "    args: [a, b\n\n\n", "4: this is not YAML"),
        (TARGET + "\targs: a\n", "this is not YAML"),
        (TARGET + "    args: \udcff\n", "4: this is not YAML"),
        (TARGET + "---\ntime: 3\n", "5: ---: a config is one YAML document"),
    ],
)
def test_a_config_error_names_the_file_line_and_key(nightly, tmp_path, store, text, message):
    (tmp_path / "jostle.yaml").write_text(text, errors="surrogateescape")
    done = nightly(expect=2)
    assert done.stderr.startswith("jostle: jostle.yaml:") and message in done.stderr
    assert not done.stdout and not store.exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--config", "none.yaml"], "cannot read none.yaml"),
        (["--shard", "5/4"], "--shard takes I/N"),
        (["--only", "b"], "has no target 'b'; choose from a.none"),
        (["--out", "jostle.yaml"], "choose another folder with --out"),
        (["jostle.yaml"], "name a config with --config"),
        (["merge", "--time", "3"], "a merge runs nothing"),
    ],
)
def test_bad_arguments(nightly, tmp_path, args, message):
    (tmp_path / "jostle.yaml").write_text(TARGET)
    assert message in nightly(*args, expect=2).stderr


def test_the_projects_own_config_runs_a_twin_and_covers_its_source(tmp_path):
    command = [
        ROOT / "scripts/nightly",
        "--only",
        "deep-teardown.none",
        "--runs",
        "3",
        "--jobs",
        "1",
        "--json",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = {file["file"]: file for file in json.loads(done.stdout)["lines"]}
    assert 0 < lines["targets/deep_teardown/graph.c"]["hit"] < lines["targets/deep_teardown/graph.c"]["lines"]


def test_the_configs_in_the_manual_and_the_help_are_valid(nightly, jostle, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/nightly.md").read_text(), re.DOTALL)
    configs = [block for block in blocks if "targets:" in block]
    configs.append(jostle("nightly", "--help", expect=0).stdout.split("start from:\n\n")[1].split("\n\n")[0])
    assert len(configs) == 3
    for config in configs:
        (tmp_path / "jostle.yaml").write_text(config)
        assert "choose from cache.none" in nightly("--only", "other", expect=2).stderr


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_pass_actionlint():
    done = subprocess.run(["actionlint"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
