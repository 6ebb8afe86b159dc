"""A case outlasts edits, rebuilds and copies, or says that it is stale; and each bug has one finding."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import JOSTLE, ROOT, headers_of

DATA = ROOT / "tests" / "data" / "lasting"
QUICK = ("--jobs", 1, "--seed", 1, "--json")
RACE = "race between get (slot.c) and set (slot.c)"


def copy(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(DATA / name, folder)


def build(folder, name, python, *flags):
    command = ["cc", "-g", "-O1", *flags, "-shared", "-fPIC", "-I", headers_of(python), f"{name}.c"]
    subprocess.run([*command, "-o", f"{name}.so"], cwd=folder, check=True)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def forget_anchors(case):
    """Leaves what release 0.1.0 stored."""
    saved = json.loads((case / "case.json").read_text())
    for member in ("identity", "symptoms", "racers", "faulty_functions", "statement", "saved_in"):
        saved.pop(member, None)
    for choice in saved["choices"]:
        choice.pop("anchor", None)
    (case / "case.json").write_text(json.dumps(saved))


def find(folder, python, faults, target):
    options = ("--python", python, "--faults", faults, "--runs", 3000, "--out", "cases")
    command = list(map(str, [JOSTLE, "run", *QUICK, *options, target]))
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return folder, json.loads(done.stdout)["findings"][0]["case"]


@pytest.fixture(scope="module")
def found_collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collection")
    copy(folder, "registry.py", "helper.py")
    with pytest.MonkeyPatch.context() as patch:  # A copy of a long environment would only slow the search.
        for name in set(os.environ) - {"PATH"}:
            patch.delenv(name)
        return find(folder, sys.executable, "gc", "registry.py:scenario")


@pytest.fixture(scope="module")
def found_race(tmp_path_factory, free_threaded_python):
    folder = tmp_path_factory.mktemp("race")
    copy(folder, "slot.c", "race.py")
    build(folder, "slot", free_threaded_python)
    return find(folder, free_threaded_python, "schedule", "race.py:read_and_write_instance")


@pytest.fixture
def collection(found_collection, tmp_path):
    """The case, in a copy of its project."""
    shutil.copytree(found_collection[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / found_collection[1]


@pytest.fixture
def race(found_race, tmp_path):
    shutil.copytree(found_race[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / found_race[1]


@pytest.mark.parametrize("has_anchors", [True, False])
def test_a_collection_is_found_again_in_another_shell_and_after_an_edit(jostle, collection, has_anchors):
    if not has_anchors:
        forget_anchors(collection)
    assert jostle("replay", collection, "--json", env={"UNRELATED": "1"}, expect=1).json["relocated"]
    project = collection.parent.parent
    edit(project / "helper.py", "LIMIT = 3", "LIMIT = 3\nUNUSED = [[1], [2]]")
    edit(project / "registry.py", "    import helper\n", "    import helper\n\n    spare = [{}, {}]\n")
    command = [JOSTLE, "replay", collection, "--times", "3", "--json"]
    result = json.loads(subprocess.run(command, cwd="/", env={}, capture_output=True).stdout)
    assert (result["replays"], result["stale"]) == ({"failed": 3, "tried": 3}, False)


def test_a_stale_case_is_no_pass_and_a_fixed_one_is(jostle, collection):
    workload = collection.parent.parent / "registry.py"
    edit(workload, "del registry[self.key]", "pass")
    assert jostle("replay", collection, "--json", expect=0).json["stale"] is False
    workload.write_text("def scenario():\n    pass\n")
    done = jostle("replay", collection, "--json", expect=2)
    assert done.json["stale"] and "registry.py" in done.json["stale_reason"]


def test_shrink_saves_the_choices_where_they_were_found_again(jostle, collection):
    edit(collection.parent.parent / "helper.py", "LIMIT = 3", "LIMIT = 3\nUNUSED = [[1], [2]]")
    jostle("shrink", collection, expect=0)
    assert jostle("replay", collection, "--json", expect=1).json["relocated"] is False


@pytest.mark.parametrize(
    "anchor",
    [
        {"visit": 1 << 62},
        {"visit": -5, "point": 7},
        {"python": {"line": -(1 << 31)}},
        {"caller": [{}]},
        "text",
    ],
)
def test_a_damaged_anchor_crashes_nothing(jostle, collection, anchor):
    saved = json.loads((collection / "case.json").read_text())
    choice = next(each for each in saved["choices"] if "anchor" in each)
    choice["anchor"] = {**choice["anchor"], **anchor} if isinstance(anchor, dict) else anchor
    (collection / "case.json").write_text(json.dumps(saved))
    done = jostle("replay", collection, "--json", env={"UNRELATED": "1"})
    assert (done.returncode, done.json["stale"]) in [(1, False), (2, True)]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_race_is_found_again_after_a_rebuild(jostle, race, tmp_path, free_threaded_python, level):
    edit(
        tmp_path / "slot.c",
        "static PyObject *held;",
        "int spare(void) {\n return 1;\n}\nstatic PyObject *held;",
    )
    build(tmp_path, "slot", free_threaded_python, level)
    result = jostle("replay", race, "--times", 2, "--json", expect=1).json
    assert (result["replays"], result["relocated"]) == ({"failed": 2, "tried": 2}, True)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_case_runs_the_checkout_that_it_lies_in(jostle, race, tmp_path, free_threaded_python, is_moved):
    if is_moved:
        (tmp_path / "tests").mkdir()
        race = race.rename(tmp_path / "tests" / "known")
    build(tmp_path, "slot", free_threaded_python, "-DFIXED")
    done = jostle("replay", race, cwd="/", expect=0)
    assert str(tmp_path / "race.py") in done.stderr


def test_the_story_names_both_halves_in_the_extension(race):
    saved = json.loads((race / "case.json").read_text())
    told = [row["native"]["function"] for row in saved["story"] if row["native"]]
    assert {"get", "set"} <= set(told) and "fill_mem_debug" not in told
    touches = [row["native"]["function"] for row in saved["story"] if "the same memory" in row["text"]]
    assert touches and set(touches) <= {"get", "set"}
    assert (saved["identity"], saved["blame"]["module"]) == (RACE, "slot.so")


def test_one_race_is_one_finding(jostle, race, free_threaded_python):
    options = ("--python", free_threaded_python, "--faults", "schedule", "--runs", 150, "--keep-going")
    done = jostle("run", *QUICK, *options, "race.py:read_and_write_instance", expect=1)
    assert [finding["identity"] for finding in done.json["findings"]] == [RACE]


def test_races_on_one_list_are_one_finding_and_those_on_another_a_second(jostle, tmp_path):
    subprocess.run(["cc", "-g", "-O1", "-pthread", DATA / "pairs.c", "-o", tmp_path / "pairs"], check=True)
    for seed in (1, 2):
        options = ("--faults", "schedule", "--runs", 200, "--keep-going", "--jobs", 1, "--seed", seed)
        done = jostle("run", *options, "--out", f"cases/{seed}", "--json", "--", "./pairs", expect=1)
        assert sorted(sorted(each["rivals"]) for each in done.json["findings"]) == [
            [f"pop_{side} (pairs.c)", f"push_{side} (pairs.c)"] for side in ("left", "right")
        ]
    assert jostle("report", "cases", "--format", "markdown").stdout.startswith("**2 findings")


def test_git_bisect_finds_the_commit_and_skips_what_cannot_be_told(race, tmp_path, free_threaded_python):
    def git(*words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        return subprocess.run(["git", *identity, *words], cwd=tmp_path, capture_output=True, text=True).stdout

    racy, workload = (tmp_path / "slot.c").read_text(), (tmp_path / "race.py").read_text()
    locked = "#define FIXED\n" + racy
    history = [("first", locked, workload), ("still good", locked + "\n", workload)]
    history += [("drop the lock", racy, workload), ("later", racy + "\n", workload)]
    history += [("break the import", racy, "import missing\n"), ("mend it", racy, workload)]
    history += [(f"last but {number}", racy + "\n" * number, workload) for number in (3, 2, 1)]
    git("init")
    for subject, source, script in history:
        (tmp_path / "slot.c").write_text(source)
        (tmp_path / "race.py").write_text(script)
        git("add", "slot.c", "race.py")
        git("commit", "-m", subject)
    git("bisect", "start", "HEAD", f"HEAD~{len(history) - 1}")
    compile_it = f"cc -g -O1 -shared -fPIC -I{headers_of(free_threaded_python)} slot.c -o slot.so"
    git("bisect", "run", "sh", "-c", f"{compile_it} || exit 125; {JOSTLE} verify {race} --runs 60")
    log = git("bisect", "log").replace("'bad'", "bad")  # Newer releases of git quote the term.
    assert "first bad commit" in log and log.rstrip().endswith("drop the lock")
    assert "break the import" in next(line for line in log.splitlines() if line.startswith("# skip"))


def test_two_asserts_with_one_signature_are_two_findings(jostle, tmp_path):
    copy(tmp_path, "shop.py")
    options = ("--python", sys.executable, "--faults", "schedule", "--runs", 400, "--keep-going")
    findings = jostle("run", *QUICK, *options, "shop.py:scenario", expect=1).json["findings"]
    assert len({each["signature"] for each in findings}) == 1
    assert sorted(each["message"].split()[2] for each in findings) == ["stock", "till"]
    assert len({each["case"] for each in findings}) == len({each["identity"] for each in findings}) == 2


def test_a_night_tells_a_new_bug_from_a_fixed_one_with_its_signature(jostle, tmp_path):
    copy(tmp_path, "shop.py")
    config = (
        f"python: {sys.executable}\nfaults: [schedule]\ntargets:\n  - name: shop\n    run: shop.py:scenario\n"
    )
    (tmp_path / "jostle.yaml").write_text(config)
    for bugs in ("stock", "till"):
        done = jostle("nightly", "--runs", 300, *QUICK, env={"BUGS": bugs}, expect=1)
    statuses = {each["status"]: each["identity"] for each in done.json["findings"]}
    assert sorted(statuses) == ["fixed", "new"]
    assert "stock" in statuses["fixed"] and "till" in statuses["new"]


def test_one_unchecked_allocation_with_three_callers_is_one_finding(jostle, tmp_path):
    copy(tmp_path, "bag.c")
    build(tmp_path, "bag", sys.executable)
    (tmp_path / "use.py").write_text(
        "import bag\ndef use():\n    bag.add(1)\n    bag.push(1)\n    bag.put(1)\n"
    )
    options = (
        "--python",
        sys.executable,
        "--faults",
        "alloc",
        "--focus",
        "bag",
        "--runs",
        40,
        "--keep-going",
    )
    (finding,) = jostle("run", *QUICK, *options, "use.py:use", expect=1).json["findings"]
    assert finding["identity"].startswith("failed allocation in store (bag.c)") and len(finding["forms"]) == 2
    assert finding["forms"][1] in jostle("explain", finding["case"]).stdout


def test_two_unchecked_allocations_that_crash_on_one_line_are_two_findings(jostle, tmp_path):
    copy(tmp_path, "twins.c")
    build(tmp_path, "twins", sys.executable)
    (tmp_path / "use.py").write_text("import twins\ndef use():\n    twins.left()\n    twins.right()\n")
    options = (
        "--python",
        sys.executable,
        "--faults",
        "alloc",
        "--focus",
        "twins",
        "--runs",
        40,
        "--keep-going",
    )
    findings = jostle("run", *QUICK, *options, "use.py:use", expect=1).json["findings"]
    assert sorted(each["identity"].split()[3] for each in findings) == ["left", "right"]


def test_two_leaks_have_two_folders(jostle, tmp_path):
    copy(tmp_path, "bag.c", "leak.py")
    build(tmp_path, "bag", sys.executable)
    options = ("--python", sys.executable, "--faults", "schedule", "--leaks", "--runs", 2)
    found = [
        jostle("run", *QUICK, *options, f"leak.py:{name}", expect=1).json for name in ("first", "second")
    ]
    first, second = (each["findings"][0] for each in found)
    assert "keep (bag.c)" in first["identity"] and "keep_too (bag.c)" in second["identity"]
    assert first["case"] != second["case"] and os.path.isdir(tmp_path / first["case"])


def test_a_sampled_schedule_is_told_as_pauses(jostle, tmp_path):
    copy(tmp_path, "shop.py")
    options = ("--python", sys.executable, "--strategies", "pos", "--faults", "schedule", "--runs", 2000)
    (finding,) = jostle("run", *QUICK, *options, "shop.py:scenario", expect=1).json["findings"]
    saved = json.loads((tmp_path / finding["case"] / "case.json").read_text())
    assert len(saved["choices"]) <= 3 and not any("rank" in row["text"] for row in saved["story"])
