"""Lists what can be called: a package's functions, and the methods, attributes and slots of its types."""

import enum
import keyword
import os
import re
import sys
import types
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Set, Tuple

import _jostle

from jostle.generic.operations import UNSAFE

IS_HEAP_TYPE = 1 << 9
WORD = 8
PYTHON_FUNCTIONS = (types.FunctionType, types.MethodType)
# Special methods that only the interpreter may call, or that share their slot with one that is listed.
UNLISTED = re.compile(
    r"__(new|del|[gs]et|delete|getattribute|[gs]etattr|delattr|class_getitem|init_subclass|subclasshook"
    r"|ne|le|g[te]|r(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|lshift|rshift|and|or|xor)"
    r"|(release_)?buffer|dict|class|weakref|doc|module|annotat\w+|\w+_cython|pyx\w+|(instance|subclass)check"
    r"|prepare)__|_pybind11_\w+|__pyx_\w+"
)
# Those that are meant to end, stop or take over the process, or that act on Jostle's own threads.
ALSO_UNSAFE = re.compile(
    r"_*(exit\w*|quit|breakpoint\w*|input|help|main|test|\w*(crash|segfault|segv|sigabrt|sigfpe|fatal_error"
    r"|stack_overflow|read_null|interrupt_main|set_?(trace|profile)\w*|setrlimit|prlimit|stack_size|alarm"
    r"|setitimer|pause|sigwait\w*|daemon\w*|suspend|terminate|setrecursionlimit|after_fork\w*|setsid|setpg\w+"
    r"|set\w*[ug]id|login_tty|PyObj_FromPtr|Py_(INC|DEC)REF|dlclose))",
    re.IGNORECASE,
)
SLOT_FORMS = {
    "__len__": "len({0})",
    "__iter__": "iter({0})",
    "__next__": "next({0})",
    "__repr__": "repr({0})",
    "__str__": "str({0})",
    "__hash__": "hash({0})",
}


class Entry(NamedTuple):
    name: str  # "Cache.put"
    kind: str  # function, constructor, method, getter or setter
    path: str  # the expression of a function or a class, or the name of a member
    owner: str  # the type that has the member, or that a constructor makes
    is_native: bool

    @property
    def has_receiver(self) -> bool:
        return self.kind not in ("function", "constructor")

    def text(self, arguments: "List[str]") -> str:
        """A keyword argument is given as `name=value`."""
        if not self.has_receiver:
            return f"{self.path}({', '.join(arguments)})"
        is_primary = arguments[0][-1] in ")]'\"" or (arguments[0][0].isalpha() and " " not in arguments[0])
        receiver = arguments[0] if is_primary else f"({arguments[0]})"
        if self.kind == "getter":
            return f"{receiver}.{self.path}"
        if self.kind == "setter":
            action = "setattr" if arguments[1:] else "delattr"
            return f"{action}({', '.join([receiver, repr(self.path), *arguments[1:]])})"
        if self.path in SLOT_FORMS and len(arguments) == 1:
            return SLOT_FORMS[self.path].format(receiver)
        return f"{receiver}.{self.path}({', '.join(arguments[1:])})"


def key_of(kind: type) -> str:
    return f"{getattr(kind, '__module__', '')}.{kind.__qualname__}"


def is_unsafe(entry: Entry) -> bool:
    """A method of such a name mostly acts on its own object, as a transaction's abort() does."""
    name = entry.name.rpartition(".")[2]
    if entry.kind == "method":
        return bool(re.search(r"crash|segfault|kill|signal|fork|from_address", name))
    return entry.kind == "function" and bool(
        UNSAFE.fullmatch(name.lstrip("_")) or ALSO_UNSAFE.fullmatch(name)
    )


def is_name(text: object) -> bool:
    return isinstance(text, str) and text.isidentifier() and not keyword.iskeyword(text)


def unwrapped(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    return member.__func__ if isinstance(member, (staticmethod, classmethod)) else member


def is_native_code(member: Any) -> bool:
    """Whether it is a function or a descriptor whose code is not Python's."""
    member = unwrapped(member)
    kind = type(member)
    if isinstance(member, (type, types.ModuleType, *PYTHON_FUNCTIONS)) or kind.__module__ == "functools":
        return False
    return any(
        type(getattr(kind, slot, None)) is type(object.__init__)
        and any(slot in vars(base) for base in kind.__mro__)
        for slot in ("__call__", "__get__")
    )


def is_native_type(kind: type) -> bool:
    if not kind.__flags__ & IS_HEAP_TYPE:
        return True
    return "__slots__" not in vars(kind) and any(
        is_native_code(member)
        and getattr(member, "__objclass__", kind) is kind
        and is_defined_here(kind, name, member)
        for name, member in vars(kind).items()
        if name not in ("__dict__", "__weakref__")
    )


def word_at(address: int) -> int:
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        return int.from_bytes(os.pread(memory.fileno(), WORD, address), sys.byteorder)


def is_writable(member: Any) -> bool:
    """Python has no way to ask a native attribute without an instance, so this reads its definition in C."""
    if type(member) not in (types.GetSetDescriptorType, types.MemberDescriptorType):
        return bool(getattr(member, "fset", True))
    definition = word_at(id(member) + object.__basicsize__ + 3 * WORD)
    if type(member) is types.GetSetDescriptorType:
        return word_at(definition + 2 * WORD) != 0  # PyGetSetDef.set
    return not word_at(definition + 3 * WORD) & 1  # READONLY, in PyMemberDef.flags


def is_defined_here(kind: type, name: str, member: Any) -> bool:
    """A class statement may borrow a built-in function, which does not make its class native."""
    return not isinstance(member, types.BuiltinFunctionType) or member.__self__ is kind


class Catalog:
    def __init__(self, own_modules: "List[str]", native_modules: "List[str]") -> None:
        self.own_modules, self.native_modules = own_modules, set(native_modules)
        self.own_names = {*own_modules, *(name.lstrip("_") for name in own_modules)}
        self.entries: Dict[str, Entry] = {}
        self.by_owner: Dict[str, List[Entry]] = {}
        self.defined: Dict[str, Set[str]] = {}  # the names of each type's own members
        self.listed_types: Set[str] = set()
        self.factories: Set[Tuple[str, str]] = set()  # the members that are listed as functions
        self.constants: List[Tuple[str, object]] = []  # those of the package's attributes that are not called
        self.known_types: Dict[type, bool] = {}
        self.named: Dict[int, Entry] = {}  # functions and classes, by their ids
        self.docstrings: Dict[str, str] = {}  # those with examples, by the callable's name

    def is_own_type(self, kind: type) -> bool:
        if kind not in self.known_types:
            self.known_types[kind] = self.judge_type(kind)
        return self.known_types[kind]

    def judge_type(self, kind: type) -> bool:
        module = getattr(kind, "__module__", None)
        if not isinstance(module, str) or kind in (object, type):
            return False
        if module in self.own_names or module.rpartition(".")[0] in self.own_names:
            return True
        if id(kind) in self.named:
            return True
        if module in sys.modules and module != "builtins":
            return False
        # An extension need not give its types a module. One that is static shows by its address whose it is.
        if kind.__flags__ & IS_HEAP_TYPE:
            return getattr(sys.modules["builtins"], kind.__name__, None) is not kind and is_native_type(kind)
        return bool(_jostle.is_in_focus(id(kind))) and not _jostle.is_in_focus(id(object))

    def add(self, entry: Entry, member: object) -> Entry:
        known = self.entries.get(entry.name)
        if known and (known.owner, known.path) != (entry.owner, entry.path):
            suffix = entry.name.partition(".")[2]
            entry = entry._replace(name=f"{entry.owner}.{suffix}".rstrip(".") if entry.owner else entry.path)
        docstring = getattr(member, "__doc__", None)
        if isinstance(docstring, str) and ">>> " in docstring:
            self.docstrings[entry.name] = docstring
        return self.enter(entry)

    def enter(self, entry: Entry) -> Entry:
        if entry.name not in self.entries and entry.has_receiver:
            self.by_owner.setdefault(entry.owner, []).append(entry)
            self.defined.setdefault(entry.owner, set()).add(entry.path)
        return self.entries.setdefault(entry.name, entry)

    def members(self, types: "List[str]") -> "List[Entry]":
        """Those of an object with these types, without the ones that are overridden."""
        found: Dict[Tuple[str, str], Entry] = {}
        for entry in (entry for key in types for entry in self.by_owner.get(key, [])):
            found.setdefault((entry.path, entry.kind), entry)
        return list(found.values())

    def members_of(self, kind: type) -> "Iterator[Entry]":
        for name, member in sorted(vars(kind).items(), key=lambda item: str(item[0])):
            if not is_name(name) or UNLISTED.fullmatch(name) or (key_of(kind), name) in self.factories:
                continue
            is_native = is_native_code(member) and is_native_type(kind)
            if not is_native and (
                name.startswith("_") or not isinstance(unwrapped(member), PYTHON_FUNCTIONS)
            ):
                continue
            label = f"{kind.__name__}.{name}"
            if hasattr(type(member), "__set__"):
                yield Entry(label, "getter", name, key_of(kind), is_native)
                if is_writable(member):
                    yield Entry(label + "=", "setter", name, key_of(kind), is_native)
            elif callable(unwrapped(member)):
                yield Entry(label, "method", name, key_of(kind), is_native)

    def add_type(self, kind: type) -> "List[Entry]":
        """Lists the members of a type and of its bases. Returns those that are new."""
        added = []
        for base in kind.__mro__:
            if (
                key_of(base) not in self.listed_types
                and self.is_own_type(base)
                and not issubclass(base, enum.Enum)
            ):
                self.listed_types.add(key_of(base))
                added += [self.add(entry, vars(base)[entry.path]) for entry in self.members_of(base)]
        return added

    def add_factories(self, path: str, kind: type) -> None:
        """Class methods and static ones need no object, and may be the only way to one."""
        for name, member in sorted(vars(kind).items(), key=lambda item: str(item[0])):
            is_unbound = isinstance(member, (staticmethod, classmethod, type(vars(dict)["fromkeys"])))
            if (
                is_unbound
                and is_name(name)
                and not name.startswith("_")
                and key_of(kind) not in self.listed_types
            ):
                is_native = is_native_code(member) and is_native_type(kind)
                self.add(
                    Entry(f"{kind.__name__}.{name}", "function", f"{path}.{name}", "", is_native), member
                )
                self.factories.add((key_of(kind), name))

    def is_own_function(self, function: Any, module: str) -> bool:
        holder = getattr(function, "__self__", None)
        home = (
            holder.__name__ if isinstance(holder, types.ModuleType) else getattr(function, "__module__", None)
        )
        if not isinstance(home, str) or home not in sys.modules:
            return module in self.native_modules or self.is_own_type(type(function))
        return home in self.own_names

    def add_attribute(self, module: str, path: str, value: Any) -> None:
        is_public = "._" not in path
        if id(value) in self.named or isinstance(value, types.ModuleType):
            return
        if isinstance(value, type):
            is_claimed = (
                module in self.native_modules and getattr(value, "__module__", None) not in sys.modules
            )
            if not (is_claimed or self.is_own_type(value)) or not (is_public or is_native_type(value)):
                return
            if issubclass(value, enum.Enum):
                self.constants += [
                    (f"{path}.{name}", each) for name, each in value.__members__.items() if is_name(name)
                ]
                return
            is_native = is_native_type(value)
            self.known_types[value] = True
            if is_native or not issubclass(value, BaseException):
                self.named[id(value)] = self.add(
                    Entry(value.__name__, "constructor", path, key_of(value), is_native), value
                )
                self.add_factories(path, value)
                self.add_type(value)
        elif callable(value) and self.is_own_function(value, module):
            # A bound method works on an object that the whole process shares, which its type's entries cover.
            is_bound = not isinstance(getattr(value, "__self__", None), (types.ModuleType, type(None)))
            is_native = is_native_code(value) and (module in self.native_modules or not is_bound)
            if is_native or (is_public and isinstance(value, PYTHON_FUNCTIONS)):
                label = ".".join(path.split(".")[-2:])
                self.named[id(value)] = self.add(Entry(label, "function", path, "", is_native), value)
        elif is_public or module in self.native_modules:
            self.constants.append((path, value))

    def add_modules(self, namespace: "Dict[str, Any]") -> None:
        """A thing with many names gets its most public one."""
        for module in sorted(self.own_modules, key=lambda name: (("." + name).count("._"), name.count("."))):
            path = path_of_module(module, namespace)
            for name, value in sorted(vars(sys.modules[module]).items()) if path else ():
                if is_name(name) and not name.startswith("__"):
                    try:
                        self.add_attribute(module, f"{path}.{name}", value)
                    except Exception:  # A proxy or a lazy module may raise on any attribute.
                        continue


def path_of_module(name: str, namespace: "Dict[str, Any]") -> Optional[str]:
    if name not in sys.modules:
        return None
    try:
        if eval(name, namespace) is sys.modules[name]:
            return name
    except Exception:
        pass
    return f"sys.modules[{name!r}]"  # Something of the same name hides it.
