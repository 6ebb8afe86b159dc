"""Picks the definitions that a generated script needs, so that it runs without Jostle."""


def needed_by(code: str, definitions: "list[tuple[str, str]]") -> "list[str]":
    """Each definition is a name and its source, and may use only those before it."""
    needed: list[str] = []
    for name, source in reversed(definitions):
        if any(name + "(" in text or "(" + name + ")" in text for text in [code, *needed]):
            needed.insert(0, source)
    return needed
