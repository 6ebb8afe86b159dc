"""Every run of an audit enters its confinement before it makes a call."""

import os
import warnings

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

scratch = os.environ["TMPDIR"]
warnings.simplefilter("ignore")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b" ")


def give_up(problem: str) -> "NoReturn":
    _jostle.give_up(encoded(problem))


def confine(excuses: bool) -> None:
    """With `excuses`, a hang is taken for what the arguments asked for."""
    folder = scratch + "/run"
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    os.environ["HOME"] = folder
    if not _jostle.confine(os.fsencode(scratch), True):
        give_up("this system has no seccomp filters, without which generated calls could do harm")
    if excuses:
        _jostle.excuse("arguments")
