"""What a callable's signature, stub and docstring say about its arguments."""

import inspect
import os
import re
import sys
from typing import Any, Dict, List, NamedTuple, Optional

QUOTED = re.compile(r"""(?<![\w'"])['"`]+([\w<>=!.:+-]{1,16})['"`]+(?![\w'"])""")
MOST_WORDS = 12


class Parameter(NamedTuple):
    name: str
    hint: str  # its annotation, and what the docstring says of it
    is_required: bool
    is_keyword: bool


class Signature(NamedTuple):
    parameters: Optional[List[Parameter]]  # None if nothing says
    is_open: bool  # It takes any number of arguments.
    words: List[str]  # that the docstring quotes, which may be the names of modes


def split_at_commas(text: str) -> "List[str]":
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def parse_parameters(text: str) -> Signature:
    """Reads `a, b: int = 0, *, c`, and the older `a[, b]`."""
    text = re.sub(r"\s*\[\s*,", ", [", text)
    optional = re.search(r"(^|,)\s*\[", text)
    required, rest = (
        (text[: optional.start()], re.sub(r"[][]", "", text[optional.start() :])) if optional else (text, "")
    )
    parameters, is_keyword, is_open = [], False, False
    for part, may_lack in [
        (part, each is rest) for each in (required, rest) for part in split_at_commas(each)
    ]:
        name = re.match(r"\W*(\w*)", part).group(1)  # type: ignore[union-attr]
        is_open |= bool(re.match(r"\*\w|\.\.\.", part))
        is_keyword |= part.startswith("*")
        if name and not part.startswith(("*", "$")) and name not in ("self", "cls"):
            parameters.append(
                Parameter(name, part[len(name) :], not may_lack and "=" not in part, is_keyword)
            )
    return Signature(parameters, is_open, [])


def from_text(name: str, text: str) -> Optional[Signature]:
    match = re.search(
        r"(?m)^\W*(?:\d\. )?(?:[\w.]+\.)?" + re.escape(name) + r"\(((?:[^()]|\([^()]*\))*)\)", text
    )
    if match and match.group(1) == "*args, **kwargs":  # Overloads follow.
        return from_text(name, text[match.end() :])
    return parse_parameters(match.group(1)) if match and ">>>" not in match.group(0) else None


def from_inspection(function: Any) -> Optional[Signature]:
    try:
        found = list(inspect.signature(function).parameters.values())
    except Exception:
        return None
    parameters = [
        Parameter(
            each.name,
            "" if each.annotation is each.empty else str(each.annotation),
            each.default is each.empty,
            each.kind == each.KEYWORD_ONLY,
        )
        for each in found
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name not in ("self", "cls")
    ]
    is_open = any(each.kind == each.VAR_POSITIONAL for each in found)
    return None if is_open and not parameters else Signature(parameters, is_open, [])


def read_stubs(modules: "List[str]") -> "Dict[str, str]":
    """The parameters of each `function` and `Class.method` in the stubs beside these modules."""
    found: Dict[str, str] = {}
    for file in [getattr(sys.modules.get(name), "__file__", None) or "" for name in modules]:
        stub = os.path.join(os.path.dirname(file), os.path.basename(file).partition(".")[0] + ".pyi")
        if not os.path.isfile(stub):
            continue
        with open(stub, encoding="utf-8", errors="replace") as source:
            text = re.sub(r"#.*", "", source.read())
        owner = ""
        for match in re.finditer(r"(?ms)^class (\w+)|^( *)def (\w+)(?:\[[^(]*\])?\((.*?)\)\s*(?:->|:)", text):
            owner = match.group(1) or owner
            if match.group(3):
                found.setdefault((owner + "." if match.group(2) else "") + match.group(3), match.group(4))
    return found


def with_docstring_hints(parameter: Parameter, docstring: str) -> Parameter:
    match = re.search(
        r"(?m)^\W*(?:param |type )?" + re.escape(parameter.name) + r"\b\W{0,4}[:(-](.{0,80})", docstring
    )
    return parameter._replace(hint=f"{parameter.hint} {match.group(1)}") if match else parameter


def signature_of(function: Any, name: str, stub: Optional[str]) -> Signature:
    docstring = function.__doc__ if isinstance(getattr(function, "__doc__", None), str) else ""
    if isinstance(function, type):
        overloads = getattr(vars(function).get("__init__"), "__doc__", None) or ""
        docstring += "\n" + overloads.replace("__init__(", name + "(")
    docstring = docstring[:3000]
    text = getattr(function, "__text_signature__", None)
    if stub is not None:
        signature: Optional[Signature] = parse_parameters(stub)
    elif isinstance(text, str) and "*args" not in text:
        signature = parse_parameters(text[1:-1])
    else:
        signature = from_inspection(function) or from_text(name, docstring)
    words = list(dict.fromkeys(QUOTED.findall(docstring)))[:MOST_WORDS]
    if not signature or (signature.is_open and not signature.parameters):
        return Signature(None, True, words)
    return Signature(
        [with_docstring_hints(each, docstring) for each in signature.parameters or []],
        signature.is_open,
        words,
    )
