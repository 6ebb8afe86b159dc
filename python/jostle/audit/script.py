"""Picks the helpers that a script needs, so that it runs without Jostle."""

from jostle.audit import helpers
from jostle.definitions import needed_by


def read_definitions() -> "list[tuple[str, str]]":
    with open(helpers.__file__, encoding="utf-8") as file:
        sources = file.read().rstrip().split("\n\n\n")[1:]
    return [(source.split()[1].partition("(")[0].rstrip(":"), source + "\n") for source in sources]


def definitions_for(code: str) -> "list[str]":
    return needed_by(code, definitions)


definitions = read_definitions()
