"""Matches, splits and substitutes."""

import regex
from together import together

WORDS = regex.compile(r"(\w+)")


def alone() -> None:
    pattern = regex.compile(r"(?P<word>\w+)(?:,(?P<word>\w+))*(?:end){e<=1}")
    match = pattern.search("one,two,threeemd")
    match.capturesdict(), match.groupdict(), match.spans("word"), match.expandf("{word}")
    WORDS.sub(r"<\1>", "one two")
    WORDS.split("one two")
    [found.span() for found in WORDS.finditer("one two")]


def shared() -> None:
    matches = WORDS.finditer("one two three")
    together(lambda: list(matches), lambda: list(matches), lambda: WORDS.findall("four five"))
