"""Turns the tape's bytes into the body of a script.

The bytes are a fixed number of records, one for each call. A record of zeros is no call, so an edit or a cut
changes one call and leaves the rest.
"""

from jostle.generic.operations import Operation
from jostle.generic.prelude import HOOKS

RECORDS, RECORD_SIZE = 16, 12
LANE, RECEIVER, OPERATION, COUNT, ARGUMENTS, REENTRY = 0, 1, 2, 3, 4, 10
# Where a call goes: nowhere, to the main thread before the others start (0), or to a thread.
LANES = [None, 0, 0, 0, 1, 2, 1, 2, 3, 0, 0, 1, 2, None, None, None]

SMALL = ["0", "1", "2", "-1", "3", "5", "8", "100"]
EDGES = [
    "255",
    "256",
    "65536",
    "-2",
    "2**31 - 1",
    "2**31",
    "-(2**31)",
    "2**32",
    "2**63 - 1",
    "-(2**63)",
    "2**64",
]
# No text here leads out of a folder, or means anything to a shell.
TEXTS = [
    '"qa"',
    'b"qa"',
    '""',
    'b""',
    '"qb"',
    'b"qb"',
    '"q" * 300',
    'b"q" * 5000',
    '"q\\0\\u20ac"',
    '"q\\ud800"',  # has no UTF-8
    "bytearray(9)",
]
OTHERS = [
    "None",
    "True",
    "0.5",
    "()",
    "[]",
    "{}",
    "object()",
    'float("nan")',
    "slice(None)",
    "slice(1, 3)",
    "int",
]
CONTAINERS = ["[{0}]", "[{0}, {0}, {0}]", "({0}, 1)", "{{{0}: 1}}", "[({0}, {0})]", "slice({0}, None)"]


def pick(options: "list[str]", number: int) -> str:
    return options[number % len(options)]


class Writer:
    def __init__(self, expressions: "list[str]", operations: "list[list[Operation]]") -> None:
        self.expressions, self.operations = expressions, operations
        self.names = ["obj{}".format(index + 1) for index in range(len(expressions))]

    def operation(self, receiver: int, number: int) -> "tuple[str, Operation]":
        index = receiver % len(self.names)
        choices = self.operations[index]
        return self.names[index], choices[(number + 256 * (receiver // len(self.names) % 8)) % len(choices)]

    def reentry(self, record: bytes) -> str:
        """A call with plain arguments, most often on the object that is in the middle of a call."""
        number, detail = record[REENTRY], record[REENTRY + 1]
        name, operation = self.operation(record[RECEIVER] + (detail >= 224), number)
        count = operation.counts[detail // 16 % len(operation.counts)]
        return operation.template.format(
            name, ", ".join([pick(SMALL + TEXTS[:4] + OTHERS[:4], detail)] * count)
        )

    def hook(self, value: int, record: bytes) -> str:
        name = HOOKS[value % 16 % len(HOOKS) if value % 16 < 12 else value % 3][0]
        return "{}({}, lambda: {})".format(name, value // 16 % 4, self.reentry(record))

    def argument(self, kind: int, value: int, record: bytes) -> str:
        shape = kind % 16
        if shape < 4:
            return pick(SMALL, value)
        if shape < 9:
            return self.hook(value, record)
        if shape < 11:
            item = self.hook(value, record) if kind & 16 else pick(SMALL + TEXTS[:2], value)
            return pick(CONTAINERS, kind // 32).format(item)
        return pick([TEXTS, TEXTS, OTHERS, self.names, EDGES][shape - 11], value)

    def call(self, record: bytes) -> str:
        name, operation = self.operation(record[RECEIVER], record[OPERATION])
        places = [
            ARGUMENTS + index % 3 * 2
            for index in range(operation.counts[record[COUNT] % len(operation.counts)])
        ]
        arguments = [self.argument(record[at], record[at + 1], record) for at in places]
        return "attempt(lambda: {})".format(operation.template.format(name, ", ".join(arguments)))

    def body(self, data: bytes) -> str:
        lanes: list[list[str]] = [[], [], [], []]
        for start in range(0, len(data), RECORD_SIZE):
            lane = LANES[data[start + LANE] % len(LANES)]
            if lane is not None:
                lanes[lane].append(self.call(data[start : start + RECORD_SIZE]))
        made = ["{} = {}".format(*pair) for pair in zip(self.names, self.expressions)]
        threads = [lane for lane in lanes[1:] if lane]
        if len(threads) < 2:
            return "\n".join(made + [call for lane in lanes for call in lane]) + "\n"
        names = ["thread{}".format(index + 1) for index in range(len(threads))]
        functions = [
            "def {}():\n    {}".format(name, "\n    ".join(lane)) for name, lane in zip(names, threads)
        ]
        return "\n\n\n".join(
            ["\n".join(made + lanes[0]), *functions, "together({})\n".format(", ".join(names))]
        )
