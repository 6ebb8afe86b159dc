"""Names tests in a way that holds from one process to the next.

Node IDs do not: they depend on the command line, and a parameter's ID may be random.
"""

import hashlib
import os
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import pytest


def digest_of(names: Sequence[str]) -> str:
    return hashlib.sha256("::".join(names).encode("utf-8", "backslashreplace")).hexdigest()


class Address(NamedTuple):
    function: Sequence[str]  # the file from the rootdir, any classes, and the function
    name: str  # with the parameters' IDs
    position: int  # among the function's tests, for when the name has changed

    def digest(self) -> str:
        return digest_of([*self.function[:-1], self.name])

    def short_names(self) -> Tuple[str, str]:
        """By name and by position, and of a fixed size however long a parameter's ID is."""
        return self.digest()[:16], digest_of([*self.function, str(self.position)])[:16]


def names_in_file(item: pytest.Item) -> Iterator[str]:
    nodes = item.listchain()[:-1]
    files = [depth for depth, node in enumerate(nodes) if isinstance(node, pytest.File)]
    for parent, node in zip(nodes[files[0] :], nodes[files[0] + 1 :]) if files else ():
        if node.path == parent.path:
            yield node.name
    yield getattr(item, "originalname", item.name)


class AddressBook:
    """A plugin that notes each test as it is collected, before any is deselected or reordered."""

    def __init__(self) -> None:
        self.addresses: Dict[pytest.Item, Address] = {}
        self.functions: Dict[Tuple[str, ...], List[pytest.Item]] = {}
        self.names: Dict[Tuple[str, ...], pytest.Item] = {}
        self.files: Dict[object, str] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if item.path not in self.files:
            self.files[item.path] = os.path.relpath(item.path, item.config.rootpath)
        function = (self.files[item.path], *names_in_file(item))
        siblings = self.functions.setdefault(function, [])
        self.addresses[item] = Address(function, item.name, len(siblings))
        self.names[(*function, item.name)] = item
        siblings.append(item)

    def address_of(self, item: pytest.Item) -> Address:
        if item not in self.addresses:  # A plugin added it after collection.
            self.pytest_itemcollected(item)
        return self.addresses[item]

    def by_short_name(self) -> Dict[str, pytest.Item]:
        return {name: item for item, address in self.addresses.items() for name in address.short_names()}

    def find(self, address: Address) -> Optional[pytest.Item]:
        siblings = self.functions.get(tuple(address.function), [])
        in_position = siblings[address.position] if address.position < len(siblings) else None
        if in_position and in_position.name == address.name:
            return in_position
        return self.names.get((*address.function, address.name), in_position)
