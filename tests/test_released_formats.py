"""What a release stored opens whole. data/released/record made the files, with that release's own command."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, get_python

RELEASED = ROOT / "tests" / "data" / "released"
STORED = RELEASED / "0.1.0"
NATIVE, IN_PYTHON = ["transfer", "deposit", "open", "close"], ["sell", "basket", "module"]

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stored cases are of x86-64 code")


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder = shutil.copytree(RELEASED / "project", tmp_path_factory.mktemp("released") / "project")
    subprocess.run(["./build"], cwd=folder, check=True)
    return folder


@pytest.fixture
def restore(project, tmp_path):
    """Puts the project and what was stored about it in the test's folder."""

    def restore(python="/no/such/prefix/bin/python"):
        for source in (project, STORED):
            shutil.copytree(source, tmp_path, dirs_exist_ok=True)
        prefixes = {"@PROJECT@": tmp_path, "@PYTHON@": Path(python).parents[1], "@JOSTLE@": BUILD}
        for file in tmp_path.rglob("*.json"):
            text = file.read_text()
            for mark, prefix in prefixes.items():
                text = text.replace(mark, str(prefix))
            file.write_text(text)

    return restore


def read(path):
    return json.loads(path.read_text())


def case_in(campaign):
    (name,) = read(campaign / "campaign.json")["findings"]
    return campaign / name


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def leaves(value, path=()):
    """Each number, text and truth in a JSON value, with the keys that lead to it."""
    if isinstance(value, (dict, list)):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(member, (*path, key))
    elif value is not None:
        yield path, value


@pytest.mark.parametrize("name", NATIVE + IN_PYTHON)
def test_a_case_replays_with_its_signature(jostle, restore, tmp_path, name):
    restore(*[get_python("3.11.17")] if name in IN_PYTHON else [])
    case = case_in(tmp_path / "out" / name)
    result = jostle("replay", case, "--times", 2, "--json", expect=1).json
    assert result["signature"] == read(case / "case.json")["signature"]
    assert (result["replays"], result["left_tape"]) == ({"failed": 2, "tried": 2}, False)


@pytest.mark.parametrize("name", NATIVE + IN_PYTHON)
def test_a_case_is_explained_whole_and_left_as_it_was(jostle, restore, tmp_path, name):
    restore()
    before, folder = files_in(tmp_path / "out"), case_in(tmp_path / "out" / name)
    case = read(folder / "case.json")
    shown = " ".join(jostle("explain", folder, expect=0).stdout.split())
    expected = [case["message"], case["blame"]["module"], *(row["text"] for row in case["story"])]
    expected += [each["state"] for each in case["threads"] if each["failed"]]
    assert [text for text in expected if " ".join(text.split()) not in shown] == []
    assert files_in(tmp_path / "out") == before


@pytest.mark.parametrize("name", NATIVE + IN_PYTHON)
def test_a_campaign_is_reported(jostle, restore, tmp_path, name):
    restore()
    out = tmp_path / "out" / name
    campaign, case = read(out / "campaign.json"), read(case_in(out) / "case.json")
    report = jostle("report", out, "--format", "sarif")
    (result,) = json.loads(report.stdout)["runs"][0]["results"]
    assert result["ruleId"] == case["kind"] and case["signature"] in json.dumps(result)
    page = jostle("report", out, "--format", "html")
    functions = {value for path, value in leaves(case["threads"]) if path[1:4:2] == ("python", "function")}
    assert all(function.strip("<>") in page.stdout for function in functions)
    assert all(note.split(":")[0] in page.stdout for note in campaign["notes"])
    assert report.stderr + page.stderr == ""


@pytest.mark.parametrize("name", ["transfer", "deposit"])
def test_a_case_shrinks_and_verifies(jostle, restore, tmp_path, name):
    restore()
    case = case_in(tmp_path / "out" / name)
    stored = read(case / "case.json")
    shrunk = jostle("shrink", case, "--json").json
    assert (shrunk["choices_before"], shrunk["choices_after"]) == (1, 1)
    assert read(tmp_path / shrunk["case"] / "case.json")["signature"] == stored["signature"]
    jostle("verify", case, "--runs", 5, expect=1)


def test_the_tapes_of_a_corpus_are_played(jostle, restore, tmp_path):
    restore()
    before = files_in(tmp_path / "corpus")
    options = ["--corpus", "corpus", "--faults", "schedule", "--seed", 1, "--jobs", 1, "--json"]
    assert before and jostle("run", *options, "--runs", 20, "--", "./bank", expect=0).json["runs"] == 20
    assert before.items() <= files_in(tmp_path / "corpus").items()
    shutil.copy(case_in(tmp_path / "out/deposit") / "tape", tmp_path / "corpus")
    (finding,) = jostle("run", *options, "--runs", 20, "--", "./bank", "deposit", expect=1).json["findings"]
    assert finding["strategy"] == "corpus"


STATUSES = {
    "deadlock in transfer < leftwards": "known",
    "double-free in close_twice < main": "known",
    "abort in LLVMFuzzerTestOneInput < main": "known",
    "segv in open_account < main": "suppressed",
}


def test_a_stored_shard_is_merged_and_the_kept_cases_lose_nothing(jostle, restore, tmp_path):
    restore()
    kept = tmp_path / "jostle-nightly" / "kept"
    cases = {path: read(path) for path in kept.rglob("case.json")}
    inputs = set(files_in(kept.parent).values())
    result = jostle("nightly", "merge", "--json", expect=0).json
    assert {each["signature"]: each["status"] for each in result["findings"]} == STATUSES
    shard = read(tmp_path / "jostle-nightly/shards/1-of-2/shard.json")
    assert {job["name"]: job["runs"] for job in result["jobs"]} == {
        name: job["runs"] for name, job in shard["jobs"].items()
    }
    assert len(cases) == len(STATUSES)
    for path, case in cases.items():
        lost = {keys[0] for keys, _ in set(leaves(case)) - set(leaves(read(path)))} - {"format", "jostle"}
        # A case that the shard met again is replaced by that run, whose times and limits are its own.
        assert not lost & {"kind", "signature", "nightly", "harness", "choices", "threads", "story"}, path
    for job in ("correct.none", "parse.none"):
        (simplest,) = files_in(kept / "corpus" / job).values()
        assert simplest in inputs


def test_the_next_night_finds_nothing_new(jostle, restore, tmp_path):
    restore()
    shutil.rmtree(tmp_path / "jostle-nightly" / "shards")
    result = jostle("nightly", "--jobs", 1, "--json", expect=0).json
    assert {each["signature"]: each["status"] for each in result["findings"]} == STATUSES
    assert (result["warnings"], result["complete"]) == ([], True)
    assert read(tmp_path / "jostle-nightly/kept/state.json")["nights"] == 2
