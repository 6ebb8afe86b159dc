"""Encodes and decodes typed records."""

import msgspec
from together import together


class User(msgspec.Struct):
    name: str
    groups: list[int]
    scores: dict[str, float]


def alone() -> None:
    user = User("Zoë", [1, 2], {"a": 1.5})
    msgspec.json.decode(msgspec.json.encode(user, order="sorted"), type=User)
    msgspec.msgpack.decode(msgspec.msgpack.encode([user]), type=list[User])
    msgspec.convert(msgspec.to_builtins(user), User)
    repr(user)


def shared() -> None:
    user = User("Zoë", [1, 2], {"a": 1.5})
    together(lambda: msgspec.json.encode(user), lambda: setattr(user, "groups", [3, 4]))
