"""Loads a test through pytest, so that its fixtures and conftest files work."""

import builtins
import importlib.machinery
import os
import sys
import tempfile
import threading
from typing import Any

from .common import Job
from .settings import FUNCTION, PATH, TEST_THREADS, WORKLOAD
from .windows import compile_workload, reach_window


# An exported script takes what follows.
def on_threads(body: "Any") -> "Any":
    def call(*arguments: object, **keywords: object) -> None:
        threads = [
            threading.Thread(target=body, args=arguments, kwargs=keywords) for _ in range(TEST_THREADS)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    return call


def load(other_file: str) -> Job:
    import pytest
    from _pytest.config import _prepareconfig

    path = other_file or PATH
    if not os.path.exists(path):  # Away from its project, the test has no conftest files.
        path = os.path.join(tempfile.mkdtemp(), os.path.basename(PATH))
        with open(path, "wb") as file:
            file.write(WORKLOAD.encode("utf-8", "surrogateescape"))
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code
    loader.get_code = (
        lambda self, name: compile_workload(path, True) if self.path == path else get_code(self, name)
    )
    vars(builtins)["__reach_window__"] = reach_window
    sys.path[0] = os.getcwd()

    options = ["-qq", "-s", "--assert=plain", "-p", "no:faulthandler", "-p", "no:threadexception"]
    config = _prepareconfig([*options, path + "::" + FUNCTION.partition("[")[0]])
    config.addinivalue_line("markers", "jostle")
    config._do_configure()
    session = pytest.Session.from_config(config)
    config.hook.pytest_sessionstart(session=session)
    items: Any = session.perform_collect()
    item = next((each for each in items if each.nodeid.endswith("::" + FUNCTION)), items[0])
    if TEST_THREADS > 1:
        item.obj = on_threads(item.obj)

    def run_phase(when: "Any", **arguments: object) -> None:
        phase = getattr(item.ihook, "pytest_runtest_" + when)
        call = pytest.CallInfo.from_call(lambda: phase(item=item, **arguments), when)
        item.ihook.pytest_runtest_makereport(item=item, call=call)  # Fixtures may look at it.
        if call.excinfo:
            raise call.excinfo.value

    def run() -> None:
        item._initrequest()
        try:
            run_phase("setup")
            run_phase("call")
        finally:
            run_phase("teardown", nextitem=None)

    return run
