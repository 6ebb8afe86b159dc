"""What Jostle learned about one test. It reaches the summary on the test's report, also under xdist."""

from typing import Any, Dict, List, Optional

# Why a test was not searched, in the summary's words. None of these leaves anything in doubt.
LEFT_OUT = {
    "inert": "used no thread and no third-party native code",
    "nothing new": "reached no native code that other tests had not",
    "not passing": "failed, skipped or xfailed in the plain run",
    "unselected": "left out by markers",
}


def repeat_text(signature: str, test: str) -> str:
    return f"Jostle met {signature}, which is explained under {test}"


class Verdict:
    def __init__(self, state: str = "untested") -> None:
        self.state = state  # "explored", "untested", or a key of LEFT_OUT
        self.runs = 0
        self.seconds = 0.0
        self.fired: List[str] = []  # levers
        self.waiting: List[str] = []  # levers for which the budget was too small
        self.error: Optional[str] = None  # bad usage, which an xdist worker can only report as a failure
        self.findings: List[Dict[str, Any]] = []
        self.suppressed: Dict[str, str] = {}  # reasons, by signature
        self.doubts: List[str] = []  # why a pass says less than it seems to
        self.stale: List[str] = []  # about saved cases
        self.notes: List[str] = []
        self.tested: List[Dict[str, Any]] = []  # of each search, as in `jostle run --json`
        self.untested_reason = "the session ended first"

    @classmethod
    def from_dict(cls, members: Dict[str, Any]) -> "Verdict":
        verdict = cls()
        vars(verdict).update(members)
        return verdict

    def all_doubts(self) -> List[str]:
        is_untested = self.state == "untested" and not self.findings
        return [*self.stale, *self.doubts, *([f"nothing was tested: {self.untested_reason}"] * is_untested)]

    def add_finding(self, bug: str, signature: str, text: str, case: Optional[str] = None) -> None:
        """`bug` is the same for all findings of one cause. A repeat of another test's has no case."""
        if all(finding["bug"] != bug for finding in self.findings):
            self.findings.append({"bug": bug, "signature": signature, "text": text, "case": case})
