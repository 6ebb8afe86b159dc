"""Prints why a target cannot call FILE's FUNCTION, or nothing. The file is only parsed, since the
extensions that it imports may not be built here."""

import ast
import symtable
import sys
from importlib.util import decode_source


def problem_with(path: str, name: str) -> str:
    with open(path, "rb") as file:
        source = file.read()
    try:
        tree = ast.parse(source, path)
    except (SyntaxError, ValueError) as error:
        return "Python {}.{} cannot read {}: {}".format(*sys.version_info[:2], path, error)
    functions = {
        node.name: node for node in tree.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    }
    function = functions.get(name)
    if function is None:
        symbols = symtable.symtable(decode_source(source), path, "exec").get_symbols()
        bound = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
        if name in bound or any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree)):
            return ""
        return f"{path} has no function {name}; it has {', '.join(functions) or 'none'}"
    if function.decorator_list:  # A decorator may change how it is called.
        return ""
    if isinstance(function, ast.AsyncFunctionDef):
        return f"{name} is a coroutine, which a target would never run; wrap it in asyncio.run()"
    given = function.args
    if len(getattr(given, "posonlyargs", []) + given.args) > len(given.defaults) or None in given.kw_defaults:
        return f"{name} needs arguments, and a target calls it with none"
    return ""


print(problem_with(*sys.argv[1:]), end="")
