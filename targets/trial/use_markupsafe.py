"""Escapes text of each width."""

import markupsafe


def alone() -> None:
    for text in ("<a>", "<é>", "<€>", "<\U0001f40d>"):
        markupsafe.escape(text)
