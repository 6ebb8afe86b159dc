"""Writes and reads JSON."""

import rapidjson

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    rapidjson.loads(rapidjson.dumps(RECORD, sort_keys=True))
    rapidjson.Decoder()(rapidjson.Encoder(indent=2)(RECORD))
