"""What `jostle ossfuzz` writes, and the workflows. scripts/check-oss-fuzz builds and runs the targets."""

import json
import re
import shlex
import subprocess

import pytest
from conftest import ROOT, output_of

LICENCE = "http://www.apache.org/licenses/LICENSE-2.0"
WORKLOAD = """
from helpers import imported
import not_built_here
def scenario(size=3): pass
def needs(size): pass
async def waits(): pass
assigned = scenario
"""


@pytest.fixture
def ossfuzz(jostle, tmp_path):
    (tmp_path / "setup.py").touch()
    (tmp_path / "other").mkdir()
    for name in ("load.py", "other/load.py"):
        (tmp_path / name).write_text(WORKLOAD)
    (tmp_path / "broken.py").write_text("def scenario(:")
    return lambda *words, expect=0: jostle("ossfuzz", "--jostle", "URL", *words, expect=expect)


def build_arguments(folder):
    return shlex.split((folder / ".clusterfuzzlite/build.sh").read_text(), comments=True)[2:]


def test_the_default_says_that_it_has_the_gil(ossfuzz, tmp_path):
    workloads = ["load.py:scenario", "load.py:imported", "load.py:assigned"]
    assert "cannot find free-threaded races" in ossfuzz(*workloads).stdout
    assert build_arguments(tmp_path) == workloads


def test_the_interpreter_levers_and_variables_reach_the_build(ossfuzz, tmp_path, free_threaded_python):
    options = ["--faults", "gc, alloc", "--env", "NAME=two words; $(and) 'more'"]
    assert "GIL" not in ossfuzz("--python", free_threaded_python, *options, "load.py:scenario").stdout
    python, version, *rest = build_arguments(tmp_path)
    assert python == "--python" and re.fullmatch(r"3\.\d+t", version)
    assert rest == ["--faults", "schedule,gc,alloc", *options[2:], "load.py:scenario"]
    assert f"get-python {version}\n" in (tmp_path / ".clusterfuzzlite/Dockerfile").read_text()


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["load.py:absent"], "load.py has no function absent; it has scenario, needs, waits"),
        (["load.py:needs"], "needs needs arguments"),
        (["load.py:waits"], "waits is a coroutine"),
        (["broken.py:scenario"], "cannot read broken.py"),
        (["load.py:scenario", "other/load.py:assigned"], "would be one module"),
        (["--python", "3.12t", "load.py:scenario"], "--python takes 3.6 to 3.15"),
        (["--python", "/bin/true", "load.py:scenario"], "--python takes 3.6 to 3.15"),
        (["--faults", "rain", "load.py:scenario"], "unknown lever 'rain'"),
        (["--faults", "shutdown", "load.py:scenario"], "only `jostle run` has it"),
        (["--env", "NAME", "load.py:scenario"], "--env takes NAME=VALUE"),
        (["--env", "ASAN_OPTIONS=a", "load.py:scenario"], "read before the target starts"),
    ],
)
def test_what_could_not_work_is_refused_and_nothing_is_written(ossfuzz, tmp_path, words, problem):
    assert problem in ossfuzz(*words, expect=2).stderr
    assert list(tmp_path.glob(".*")) == []


def test_files_for_oss_fuzz_have_its_licence_header(ossfuzz, tmp_path):
    ossfuzz("load.py:scenario")
    for folder in (tmp_path / ".clusterfuzzlite", ROOT / "oss-fuzz"):
        assert LICENCE in (folder / "Dockerfile").read_text() and LICENCE in (folder / "build.sh").read_text()


def test_the_workflow_checks_out_before_it_builds(ossfuzz, tmp_path):
    ossfuzz("load.py:scenario")
    (workflow,) = (tmp_path / ".github" / "workflows").iterdir()
    actions = re.findall(r"uses: \S+/(\w+)@", workflow.read_text())
    assert actions == ["checkout", "build_fuzzers", "run_fuzzers"]


@pytest.mark.parametrize("name", ["nightly", "pull-request"])
def test_suppressed_findings_are_not_uploaded(tmp_path, name):
    workflow = (ROOT / ".github" / "workflows" / f"jostle-{name}.yml").read_text()
    results = [{"ruleId": "segv"}, {"ruleId": "deadlock", "suppressions": [{"kind": "external"}]}]
    (tmp_path / "jostle-nightly" / "report").mkdir(parents=True)
    (tmp_path / "jostle-nightly/report/jostle.sarif").write_text(json.dumps({"runs": [{"results": results}]}))
    subprocess.run(re.search("run: (jq .*)", workflow)[1], shell=True, cwd=tmp_path, check=True)
    uploaded = tmp_path / re.search("sarif_file: (.*)", workflow)[1]
    assert json.loads(uploaded.read_text()) == {"runs": [{"results": results[:1]}]}


def test_presets_are_applied_and_the_command_line_wins(tmp_path):
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include <stdlib.h>
        char jostle_presets[] = "--faults=gc\0NAME=two words\0";
        int main(int argc, char **argv) { printf("%d %s %s", argc, argv[argc - 1], getenv("NAME")); }
    """)
    program = tmp_path / "program"
    output_of("clang", tmp_path / "main.c", ROOT / "oss-fuzz/presets.c", "-Wl,--wrap=main", "-o", program)
    assert output_of(program, "-runs=1") == "3 --faults=gc two words"
    assert output_of(program, "--faults=alloc") == "2 --faults=alloc two words"


def test_odd_names_stay_words_and_files_are_written_once(jostle, tmp_path):
    (tmp_path / "setup.py").touch()
    (tmp_path / "my tests").mkdir()
    (tmp_path / "my tests" / "load.py").write_text(WORKLOAD)
    command = ("ossfuzz", "--jostle", "https://example.org/a b", "my tests/load.py:scenario")
    assert "is not FILE.py:FUNCTION" in jostle(*command[:3], "load.py:f;x", expect=2).stderr
    jostle(*command, expect=0)
    assert build_arguments(tmp_path) == ["my tests/load.py:scenario"]
    assert "'https://example.org/a b'" in (tmp_path / ".clusterfuzzlite" / "Dockerfile").read_text()
    assert "--force" in jostle(*command, expect=2).stderr
    jostle(*command, "--force", expect=0)
