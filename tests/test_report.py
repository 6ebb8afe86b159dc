"""jostle report: what it reads, and the JUnit and Markdown formats."""

import json
import os
import re
from html import unescape
from xml.etree import ElementTree

import cmarkgfm
import pytest
import report_samples as samples

FORMATS = ["html", "sarif", "junit", "markdown"]


def suite_of(result):
    root = ElementTree.fromstring(result.stdout)
    assert root.tag == "testsuites"
    (suite,) = root
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    for attribute, path in counted.items():
        assert int(suite.get(attribute)) == len(suite.findall(path))
    return suite


def outcomes(suite):
    return {case.get("name"): [child.tag for child in case if child.tag != "system-out"] for case in suite}


def test_a_tree_is_searched_and_each_case_counts_once(jostle, tmp_path):
    samples.write_output(tmp_path / "night/monday", {"a": samples.use_after_free(), "b": samples.deadlock()})
    samples.write_output(tmp_path / "night/more/tuesday", {"a": samples.use_after_free()})
    samples.write_case(tmp_path / "elsewhere", samples.stress_only())
    (tmp_path / "night/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "night/loop").symlink_to(tmp_path / "night")
    text = jostle(
        "report", "night/monday/a/case.json", "night/", "night/more", "--format=markdown", expect=0
    ).stdout
    assert text.startswith("**2 findings** from Jostle")
    assert "2 campaigns, 8,240 runs in 25 s" in text
    assert "`heap-use-after-free in cache_get`, in 2 cases" in text


def test_the_best_case_of_a_signature_is_shown(jostle, tmp_path):
    best = samples.use_after_free()
    cases = {
        "a-flaky": samples.use_after_free(replays={"failed": 6, "tried": 10}, choices=[]),
        "b-long": samples.use_after_free(choices=best["choices"] * 5),
        "c-best": best,
        "d-fixed": samples.use_after_free(status="fixed", choices=[]),
    }
    samples.write_output(tmp_path / "out", cases)
    assert "jostle replay out/c-best\n" in jostle("report", "out", "--format", "markdown", expect=0).stdout


DAMAGE = {
    "cut off": lambda path: path.write_text('{"format": 1, "kind": "se'),
    "empty": lambda path: path.write_text(""),
    "a list": lambda path: path.write_text("[1]"),
    "nested deeply": lambda path: path.write_text("[" * 100_000),
    "no signature": lambda path: path.write_text('{"format": 1, "kind": "segv"}'),
    "newer": lambda path: path.write_text(json.dumps(samples.minimal(format=99))),
    "a pipe": os.mkfifo,
    "missing": lambda path: None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_case_is_skipped_and_every_format_says_so(jostle, tmp_path, damage):
    samples.write_output(tmp_path / "out", {"bad": {}, "good": samples.deadlock()})
    (tmp_path / "out/bad/case.json").unlink()
    DAMAGE[damage](tmp_path / "out/bad/case.json")
    for name in FORMATS:
        result = jostle("report", "out", "--format", name, expect=0)
        assert result.stderr.startswith("jostle: skipped: out/bad/case.json")
        assert "out/bad/case.json" in result.stdout and "deadlock in cache_get" in result.stdout


def test_nothing_to_report_writes_nothing(jostle, tmp_path):
    assert "nothing to report" in jostle("report", ".", "-o", "r.html", expect=2).stderr
    samples.write_output(tmp_path / "out", {"bad": {}})
    assert "no case could be read" in jostle("report", "out", "-o", "r.html", expect=2).stderr
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["--format", "html"], "name a folder"),
        (["out"], "choose a format"),
        (["out", "--format", "pdf"], "unknown format 'pdf'"),
        (["out", "typo", "--format", "html"], "cannot read typo"),
        (["src/cache.c", "--format", "html"], "not a case or an output folder"),
        (["out", "-o", "no/such/r.html"], "cannot write no/such/r.html"),
        (["out", "-o", "r.html", "--source-root", "typo"], "typo is not one"),
    ],
)
def test_bad_usage(jostle, tmp_path, args, reason):
    samples.write_sources(tmp_path)
    samples.write_output(tmp_path / "out", {})
    assert reason in jostle("report", *args, expect=2).stderr


@pytest.mark.parametrize(("ending", "name"), zip(["html", "sarif", "xml", "md"], FORMATS))
def test_the_file_name_chooses_the_format(jostle, tmp_path, ending, name):
    samples.write_output(tmp_path / "out", {"a": samples.use_after_free()})
    assert jostle("report", "out", "-o", f"r.{ending}", expect=0).stdout == ""
    assert (tmp_path / f"r.{ending}").read_text() == jostle("report", "out", "--format", name).stdout


def test_junit_outcomes(jostle, tmp_path):
    cases = {
        status: samples.minimal(signature=status, status=status, reason="see the tracker")
        for status in ("new", "known", "suppressed", "fixed")
    }
    samples.write_output(tmp_path / "out/found", {**cases, "plain": samples.use_after_free()})
    samples.write_output(tmp_path / "out/clean", {})
    samples.write_output(tmp_path / "out/idle", {}, runs=0)
    suite = suite_of(jostle("report", "out", "--format", "junit", expect=0))
    assert outcomes(suite) == {
        "new": ["failure"],
        "heap-use-after-free in cache_get": ["failure"],
        "known": ["failure"],
        "suppressed": ["skipped"],
        "fixed": [],
        "campaign out/clean": [],
        "campaign out/idle": ["error"],
    }
    assert suite.find("*/skipped").get("message") == "suppressed [suppressed: see the tracker]"
    plain = suite[1]
    assert plain.get("classname") == "tests/test_cache.py:test_two_writers"
    assert plain.find("failure").text == jostle("explain", "out/found/plain", "--brief").stdout
    assert plain.find("system-out").text == samples.use_after_free()["output"]


def test_hostile_text_stays_text_in_junit(jostle, tmp_path):
    samples.write_hostile(tmp_path / "out")
    suite = suite_of(jostle("report", "out", "--format", "junit", expect=0))
    assert {element.tag for element in suite.iter()} == {"testsuite", "testcase", "failure", "system-out"}
    for text in (suite[0].get("name"), suite[0].get("classname"), suite[0][0].text, suite[0][1].text):
        assert "<script>document.title='run'</script><img src=x onerror=alert(1)>]]>&amp;" in text
        assert r"\x1b[31m\x07" in text


def test_hostile_text_stays_text_in_markdown(jostle, tmp_path):
    samples.write_hostile(tmp_path / "out")
    markdown = jostle("report", "out", "--format", "markdown", expect=0).stdout
    page = cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    assert set(re.findall(r"<(\w+)", page)) == set("p strong h2 code ul li pre details summary".split())
    assert "<script>document.title='run'</script>" in unescape(page)
    outside_code = re.sub(r"<code.*?</code>", "", page, flags=re.S)
    assert not re.search("someone|forged|img|link", outside_code)


def test_markdown_fits_in_an_issue_and_accounts_for_every_finding(jostle, tmp_path):
    cases = {f"c{n}": samples.use_after_free(signature=f"segv in function_{n}") for n in range(500)}
    cases["a-huge"] = {
        **samples.crowded(),
        "output": "line\n" * 100_000,
        "replays": {"failed": 1, "tried": 1},
    }
    samples.write_output(tmp_path / "out", cases)
    text = jostle("report", "out", "--format", "markdown", expect=0).stdout
    assert len(text) < 65_536
    detailed, listed = text.count("\n- Signature: "), text.count("\n- `segv in ")
    assert detailed > 1 and listed > 1
    assert detailed + listed + int(re.search(r"- and (\d+) more", text)[1]) == 501


def test_members_of_the_wrong_type_never_break_a_report(jostle, tmp_path):
    samples.write_mangled(tmp_path / "out")
    samples.write_sources(tmp_path)
    suite = suite_of(jostle("report", "out", "--format", "junit", expect=0))
    assert suite.get("failures") == "150"
    assert jostle("report", "out", "--format", "html", expect=0).stdout.count('class="card finding"') == 150
    assert jostle("report", "out", "--format", "markdown", expect=0).stdout.startswith("**150 findings")
    assert len(re.findall("^found ", jostle("explain", "out", "--all", expect=0).stdout, re.M)) == 150
