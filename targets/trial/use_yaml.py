"""Writes and reads YAML with libyaml."""

import yaml

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    yaml.load(yaml.dump(RECORD, Dumper=yaml.CSafeDumper), yaml.CSafeLoader)
