"""Follows the tutorial pages, and checks that the links of every page lead somewhere."""

import os
import re
import subprocess

import pytest
from conftest import BUILD, JOSTLE, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "reports").rglob("*.md"))]


@pytest.mark.parametrize("page", ["first-finding.md", "reproducing.md"])
def test_commands_print_what_the_page_shows(page, tmp_path):
    environment = {**os.environ, "PATH": f"{JOSTLE.parent}:{os.environ['PATH']}", "BUILD": str(BUILD)}
    blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    commands = 0
    for language, name, text in blocks:
        if name:
            (tmp_path / name).write_text(text)
        for step in text.split("$ ")[1:] if language == "console" else []:
            command, *shown = step.splitlines()
            command = command.replace("jostle run ", "jostle run --seed 1 --jobs 1 --runs 2000 ")
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode in (0, 1), done.stderr
            assert [line for line in shown if line not in done.stdout] == [], done.stdout
            commands += 1
    assert commands >= 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    links = [link for link in re.findall(r"\]\(([^)#\s]+)", prose) if "://" not in link]
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_tables_are_the_models_rows():
    rows = subprocess.check_output([BUILD / "tests" / "print_tables"], text=True)
    assert (ROOT / "docs" / "tables.md").read_text() == rows, "run scripts/lint --fix"
