"""`jostle audit`, on small extensions with one bug of each kind, and on their fixed twins."""

import json
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT, build_extension

SPECIMENS = ROOT / "tests" / "audit"
COMMON = ["--jobs", "1", "--seed", "1", "--json"]


def built(name, python, fixed=False):
    folder = build_extension(name, SPECIMENS / f"{name}.c", python=python, flags=["-DFIXED"] * fixed)
    return {"PYTHONPATH": str(folder)}


def verdicts(audit):
    return {each["name"]: each["verdict"] for each in audit["callables"]}


def pairs(audit):
    return {(*each["calls"], each["sharing"]): each for each in audit["pairs"]}


def test_a_name_leads_to_each_kind_of_bug(jostle, tmp_path, free_threaded_python):
    folder, env = tmp_path, built("specimen", free_threaded_python)
    command = ["audit", "specimen", "--python", free_threaded_python, *COMMON]
    done = jostle(*command, "--faults", "alloc", "--runs", "500", env=env, expect=1)
    audit, printed = done.json, done.stderr
    found = {(frozenset(each["calls"]), each["sharing"]): each for each in audit["findings"]}
    wrong = found[frozenset(["specimen.total"]), "none"]
    assert wrong["kind"] == "wrong-answer" and wrong["faults"] == ["schedule"]
    assert wrong["blame"]["module"].startswith("specimen")
    assert found[frozenset(["Box.label"]), "read"]["kind"] == "segv"
    assert any("Box.put" in calls and sharing == "changed" for calls, sharing in found)
    assert found[frozenset(["specimen.pair"]), "none"]["faults"] == ["alloc"]
    sharings = [each["sharing"] for each in audit["findings"]]
    assert sharings == sorted(sharings, key=["none", "read", "changed"].index)
    assert all(each["replays"] == {"failed": 10, "tried": 10} for each in audit["findings"])

    # What is no finding.
    assert "in ping (specimen.c:" in pairs(audit)["specimen.ping", "specimen.ping", "none"]["detail"]
    assert verdicts(audit)["specimen.ping"] == "racy" and verdicts(audit)["specimen.unlock"] == "never-called"
    assert not any({"specimen.ping", "specimen.peek"} & calls for calls, _ in found)
    assert any(
        "specimen.peek crashed on a number that is taken for an address" in note for note in audit["notes"]
    )
    assert audit["tested"]["gil"] is False and any("GIL was kept off" in note for note in audit["notes"])
    assert 0 < audit["reached"]["code_bytes"] < audit["reached"]["of_code_bytes"]
    assert "specimen.total with specimen.total" in printed and "TypeError: no" in printed
    page = (folder / "jostle-out/audit-specimen/audit.html").read_text()
    assert '<td class="wrong-answer" title="specimen.total with specimen.total' in page

    # A case stands alone, and its script needs no Jostle.
    assert (
        jostle("replay", folder / wrong["case"], "--json", expect=1).json["signature"] == wrong["signature"]
    )
    script = (
        (folder / wrong["script"])
        .read_text()
        .replace("specimen.total())\n", "specimen.total(), order=(1, 0))\n")
    )
    assert "order=(1, 0)" in script and "jostle" not in script
    subprocess.run([free_threaded_python, "-c", script], env={**env, "TMPDIR": str(folder)}, check=True)

    # Another audit goes on from there, even if the first was killed in the middle of a write.
    for name in ("learned.jsonl", "tried.bin"):
        with open(folder / "jostle-out/audit-specimen" / name, "ab") as file:
            file.write(b'{"use"')
    again = jostle(*command, "--runs", "20", env=env, expect=1).json
    assert {each["case"] for each in audit["findings"]} <= {each["case"] for each in again["findings"]}
    assert again["reached"]["traced_calls"] >= audit["reached"]["traced_calls"] and again["runs"] < 200
    assert all(each["schedules"] <= pairs(again)[key]["schedules"] for key, each in pairs(audit).items())


def test_the_fixed_twin_is_clean_and_tests_teach_calls(jostle, tmp_path, free_threaded_python):
    (tmp_path / "test_door.py").write_text(
        "import specimen\ndef test_door():\n    specimen.unlock('open ' + 'sesame')\n"
    )
    options = ["--python", free_threaded_python, "--tests", tmp_path, "--runs", "500", *COMMON]
    audit = jostle(
        "audit", "specimen", *options, env=built("specimen", free_threaded_python, True), expect=0
    ).json
    assert (
        set(verdicts(audit).values()) == {"nothing-seen"}
        and audit["reached"]["called"] == audit["reached"]["native_callables"] == 9
    )
    assert pairs(audit)["Box.get", "Box.put", "changed"]["schedules"] > 0


@pytest.mark.parametrize("fixed", [False, True])
def test_races_under_the_gil(jostle, fixed):
    options = ["--python", sys.executable, "--faults", "schedule", "--runs", "300", *COMMON]
    audit = jostle(
        "audit", "under_gil", *options, env=built("under_gil", sys.executable, fixed), expect=not fixed
    ).json
    for call in ("Store.head", "Store.scan"):
        assert pairs(audit)["Store.close", call, "changed"]["verdict"] == (
            "nothing-seen" if fixed else "crashes"
        )


def test_a_failure_is_confirmed_where_a_new_process_counts_other_steps(jostle):
    folder = build_extension("under_gil", SPECIMENS / "under_gil.c", flags=["-DREADS_ARGUMENTS"])
    options = ["--python", sys.executable, "--faults", "schedule", "--runs", "30", *COMMON]
    audit = jostle("audit", "under_gil", *options, env={"PYTHONPATH": str(folder)}, expect=1).json
    scan = next(each for each in audit["findings"] if "Store.scan" in each["calls"])
    assert scan["replays"] == {"failed": 10, "tried": 10}
    assert not any("did not come again" in note for note in audit["notes"])


def test_listed_names_are_tried_and_an_unseen_change_counts(jostle, tmp_path):
    options = ["--python", sys.executable, "--faults", "schedule", "--runs", "20", *COMMON]
    audit = jostle("audit", "catalogue", *options, env=built("catalogue", sys.executable), expect=0).json
    assert audit["reached"]["called"] == audit["reached"]["native_callables"] == 3
    learned = (tmp_path / "jostle-out/audit-catalogue/learned.jsonl").read_text().splitlines()
    swaps = [each for each in map(json.loads, learned) if each.get("use") == "catalogue.swap"]
    assert swaps and all(each["changes"] for each in swaps)


def test_changed_objects_can_be_left_out_and_shards_split_the_pairs(jostle, free_threaded_python):
    options = [
        "--python",
        free_threaded_python,
        "--faults",
        "schedule",
        "--no-changed",
        "--runs",
        "150",
        *COMMON,
    ]
    env = built("specimen", free_threaded_python, True)
    first, second = (
        set(pairs(jostle("audit", "specimen", "--shard", f"{n}/2", *options, env=env, expect=0).json))
        for n in (1, 2)
    )
    assert first and second and not first & second
    assert {sharing for *_, sharing in first | second} == {"none", "read"}


def test_an_audit_is_a_nightly_target(jostle, tmp_path):
    config = {
        "targets": [
            {
                "name": "store",
                "audit": "under_gil",
                "python": sys.executable,
                "faults": ["schedule"],
                "runs": 100,
            }
        ]
    }
    (tmp_path / "jostle.yaml").write_text(json.dumps(config))
    env = built("under_gil", sys.executable)
    first = jostle("nightly", "--jobs", "1", "--json", env=env, expect=1).json
    assert (tmp_path / "jostle-nightly/kept/corpus/store.none/audit-1/learned.jsonl").exists()
    second = jostle("nightly", "--jobs", "1", "--json", env=env).json
    known = {each["signature"] for each in second["findings"] if each["status"] == "known"}
    assert known == {each["signature"] for each in first["findings"]}
    assert any("went on from an earlier audit" in note for note in second["jobs"][0]["notes"])


SCENARIO = """
    import specimen, threading

    def both(function):
        results = []
        threads = [threading.Thread(target=lambda: results.append(function())) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return results

    def totals():
        return both(specimen.total)

    def pings():
        both(specimen.ping)
"""


@pytest.mark.parametrize("fixed", [False, True])
def test_scenarios_get_the_same_oracles(jostle, tmp_path, free_threaded_python, fixed):
    (tmp_path / "calls.py").write_text(textwrap.dedent(SCENARIO))
    env = {**built("specimen", free_threaded_python, fixed), "PYTHON_GIL": "0"}
    options = ["--python", free_threaded_python, "--faults", "schedule", *COMMON]
    findings = jostle(
        "run", "calls.py:totals", "--serial-orders", "--runs", "60", *options, env=env, expect=not fixed
    ).json["findings"]
    assert [each["signature"] for each in findings] == ([] if fixed else ["wrong-answer in totals"])
    notes = jostle(
        "run",
        "calls.py:pings",
        "--data-races",
        "--focus",
        "specimen",
        "--runs",
        "5",
        *options,
        env=env,
        expect=0,
    ).json["notes"]
    assert any(note.startswith("Data race:") and "in ping (specimen.c:" in note for note in notes) != fixed
    assert (
        "have it return"
        in jostle("run", "calls.py:pings", "--serial-orders", *options, env=env, expect=2).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent_module"], "No module named 'absent_module'"),
        (["colorsys"], "has no native code"),
        (["harmful"], "no call of harmful could be made to work. harmful.act, for one: ModuleNotFoundError"),
        (["build/module.so"], "is not a module's name"),
        (["zlib", "--tests", "absent"], "absent cannot be read"),
        ([], "name one module"),
    ],
)
def test_bad_input_is_explained(jostle, arguments, words):
    assert (
        words in jostle("audit", *arguments, *COMMON, env=built("harmful", sys.executable), expect=2).stderr
    )


def test_under_tsan_a_harmless_race_is_a_finding(jostle, free_threaded_python):
    folder = build_extension(
        "specimen", SPECIMENS / "specimen.c", python=free_threaded_python, sanitizer="thread"
    )
    options = [
        "--python",
        free_threaded_python,
        "--sanitizer",
        "thread",
        "--faults",
        "schedule",
        "--no-changed",
    ]
    audit = jostle(
        "audit", "specimen", *options, "--runs", "300", *COMMON, env={"PYTHONPATH": str(folder)}, expect=1
    )
    found = {(each["kind"], *each["calls"]) for each in audit.json["findings"]}
    assert ("data-race", "specimen.ping", "specimen.ping") in found
