"""Bad input ends in exit status 2, with its cause or the user's own traceback."""

import json
import shutil
import sys

import pytest
from conftest import BUILD

SOURCES = {
    "fine.py": "def works():\n    pass\n\ndef raises():\n    raise KeyError('on every run')\n",
    "imports.py": "import no_such_module\n",
    "syntax.py": "def broken(:\n",
    "exits.py": "raise SystemExit(3)\n",
    "notes.txt": "not a program\n",
}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["absent.py"], ["cannot read", "absent.py", "No such file"]),
        (["."], ["is a folder"]),
        (["fine.py:absent"], ["has no function absent", "works, raises"]),
        (["fine.py:"], ["name a function"]),
        (["-m", "absent"], ["No module named absent"]),
        (["imports.py:f"], ["while it was being imported", 'imports.py", line 1', "'no_such_module'"]),
        (["syntax.py"], ["SyntaxError", "def broken(:"]),
        (
            ["fine.py:raises"],
            ["fails on every run", 'fine.py", line 5, in raises', "KeyError: 'on every run'"],
        ),
        (["exits.py"], ["fails on every run", "SystemExit: 3"]),
        (["--", "./notes.txt"], ["is not a program that can be run"]),
        (["--", "false"], ["fails on every run", "status 1"]),
        (["--python", "/absent", "fine.py"], ["/absent is not a program", "--python"]),
        (["--python", "./notes.txt", "fine.py"], ["notes.txt is not a program", "--python"]),
        (["--python", shutil.which("true"), "fine.py"], ["true", "Python"]),
        (["--out", "notes.txt/out", "fine.py"], ["cannot make the folder notes.txt/out", "--out"]),
        (["--out", "/proc/self", "fine.py"], ["/proc/self", "--out"]),
    ],
    ids=lambda words: " ".join(words),
)
def test_a_campaign_that_cannot_start(jostle, tmp_path, arguments, expected):
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)
    python = [] if "--python" in arguments else ["--python", sys.executable]
    result = jostle("run", "--runs", 3, "--jobs", 1, "--json", *python, *arguments, expect=2)
    assert result.stdout == "" and "<jostle>" not in result.stderr
    for words in expected:
        assert words in result.stderr


def edit(case, **members):
    path = case / "case.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **members}))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


DAMAGE = {
    "is not a case": lambda case: (case / "case.json").unlink(),
    "case.json is damaged": lambda case: cut(case / "case.json", 100),
    "newer": lambda case: edit(case, format=99),
    'no "signature"': lambda case: edit(case, signature=None),
    "does not say what to run": lambda case: edit(case, target=[]),
    "tape: No such file": lambda case: (case / "tape").unlink(),
    "not the tape that the case was saved with": lambda case: cut(case / "tape", 12),
    "format 99": lambda case: (case / "tape").write_bytes(b"\0jostletape\x63"),
}


def test_a_damaged_or_newer_case(jostle, tmp_path):
    program = [BUILD / "programs" / "stuck", "crash_after_a_lost_update"]
    found = jostle("run", "--runs", 500, "--seed", 1, "--jobs", 1, "--json", "--", *program, expect=1)
    for number, (cause, damage) in enumerate(DAMAGE.items()):
        case = shutil.copytree(tmp_path / found.json["findings"][0]["case"], tmp_path / str(number))
        damage(case)
        for command in ("replay", "shrink"):
            assert cause in jostle(command, case, expect=2).stderr
