"""The definitions that a generated script may use. A script holds only those that it names."""

HEAD = """\
import os
import sys
import tempfile

sys.path.insert(0, os.getcwd())
{imports}

os.chdir(tempfile.mkdtemp())
"""

HOOK = """\
class {name}(Reentrant):
    def {method}(self{parameters}):
        self.reenter()
        return {result}
"""

# Objects that call back into the library from a special method. The likeliest to do damage come first.
HOOKS = [
    ("OnDel", "__del__", "", "None"),
    ("OnEq", "__eq__", ", other", "self.value % 2 == 1\n\n    def __hash__(self):\n        return 0"),
    ("OnIndex", "__index__", "", "self.value"),
    ("OnHash", "__hash__", "", "self.value"),
    ("OnCall", "__call__", ", *arguments", "self.value"),
    ("OnLess", "__lt__", ", other", "self.value % 2 == 1\n\n    __gt__ = __lt__"),
    ("OnIter", "__iter__", "", "(self.reenter() or n for n in range(self.value + 1))"),
    ("OnRepr", "__repr__", "", '"a"'),
]

# Each may use only those before it.
DEFINITIONS = [
    (
        "attempt",
        """\
def attempt(call):
    try:
        call()
    except BaseException as error:
        if type(error) is SystemError and "return" in str(error):
            raise  # The C API was misused.
""",
    ),
    (
        "Reentrant",
        """\
class Reentrant:
    def __init__(self, value, action):
        self.value, self.action, self.turns = value, action, 8

    def reenter(self):
        action, self.action = self.action, None
        if action and self.turns:
            self.turns -= 1
            attempt(action)
            self.action = action
""",
    ),
    *[
        (name, HOOK.format(name=name, method=method, parameters=parameters, result=result))
        for name, method, parameters, result in HOOKS
    ],
    (
        "walk",
        """\
def walk(items, step):
    for _ in zip(range(8), items):
        if callable(step):
            step()
""",
    ),
    (
        "together",
        """\
def together(*functions):
    import threading

    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
""",
    ),
]
