"""Picks the helpers that a script needs, so that it runs without Jostle."""

from jostle.audit import helpers


def read_definitions() -> "list[tuple[str, str]]":
    with open(helpers.__file__, encoding="utf-8") as file:
        sources = file.read().rstrip().split("\n\n\n")[1:]
    return [(source.split()[1].partition("(")[0].rstrip(":"), source + "\n") for source in sources]


def definitions_for(code: str) -> "list[str]":
    needed: list[str] = []
    for name, source in reversed(definitions):
        if any(name + "(" in text or "(" + name + ")" in text for text in [code, *needed]):
            needed.insert(0, source)
    return needed


definitions = read_definitions()
