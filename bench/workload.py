"""A small, correct scenario for measuring the cost of a run: two producers and a consumer."""

import json
import queue
import threading


def produce(name: str, messages: "queue.Queue[str]") -> None:
    for number in range(5):
        messages.put(json.dumps({"from": name, "number": number}))


def scenario() -> None:
    messages: queue.Queue[str] = queue.Queue()
    threads = [threading.Thread(target=produce, args=(name, messages)) for name in "ab"]
    for thread in threads:
        thread.start()
    received = [json.loads(messages.get()) for _ in range(10)]
    for thread in threads:
        thread.join()
    assert len(received) == 10


if __name__ == "__main__":
    scenario()
