"""A pytest session inside a driver, held open between collection and the set-up of a test."""

import faulthandler
import functools
import inspect
import os
import signal
import sys
from typing import Any, Callable, List, NoReturn

import pytest
from _pytest.config import _prepareconfig

from .addresses import Address, AddressBook
from .collector import freeze_collected_tests, reset_caches
from .fixtures import is_plain_function, set_up_shared
from .invocation import Json, enter_session, override_options, with_options
from .parallel import on_threads
from .runtime import runtime


def give_up(problem: str) -> NoReturn:
    runtime.give_up(problem.encode("utf-8", "backslashreplace"))


def forget_readline() -> None:
    """pytest imports readline, whose handler would make every test a target of the signal lever."""
    if "readline" in sys.modules and signal.getsignal(signal.SIGWINCH) is signal.SIG_DFL:
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)


def explored(function: Callable[..., object], resets_caches: bool) -> Callable[..., object]:
    """The search acts only inside this call, and where other threads can run."""

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        bound = functools.partial(function, *arguments, **keywords)
        if resets_caches:
            reset_caches()
        runtime.set_aside(False)
        try:
            return runtime.call(bound)
        finally:
            runtime.set_aside(True)

    return call


def awaited(body: Callable[..., object]) -> Callable[..., object]:
    """unittest drops the coroutine of a test that it does not know to be asynchronous."""

    def call(*arguments: object, **keywords: object) -> object:
        result = body(*arguments, **keywords)
        if not inspect.isawaitable(result):
            return result
        import asyncio

        return asyncio.new_event_loop().run_until_complete(result)

    return call


class DriverSession:
    def __init__(self, description: Json, address: Address, files: List[str]) -> None:
        self.resets_caches: bool = description["format"] >= 2
        self.problems: List[str] = []
        self.errors: List[BaseException] = []
        self.book = AddressBook()
        self.item: Any = None
        self.has_run = False
        file, *names = address.function
        alone = "::".join([os.path.abspath(file), *(names if description["is_function"] else ())])
        self.collect(description, [os.path.abspath(path) for path in files] or [alone])
        item = self.book.find(address)
        if not item:
            give_up("\n".join([f"{file} no longer has {address.name}", *self.problems]))
        forget_readline()
        self.choices = self.book.by_short_name()
        if self.resets_caches:
            freeze_collected_tests()
        set_up_shared(item)
        if not files:
            self.choose(item, description["threads"], description.get("awaits", False))

    def collect(self, description: Json, wanted: List[str]) -> None:
        args = enter_session(description)
        sys.argv[:] = ["pytest", *args]
        config = _prepareconfig(with_options(args, *description["options"]), [self.book])
        override_options(config)
        config.option.pyargs = False
        config.option.basetemp, config.option.log_file = None, os.devnull  # Both would be emptied.
        config.args = wanted
        config._do_configure()
        config.pluginmanager.register(self)  # last, so that its hooks come first
        faulthandler.disable()
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        try:
            config.hook.pytest_collection(session=session)
        except pytest.UsageError as error:
            self.problems.append(str(error))

    def choose(self, item: Any, threads: int, awaits: bool) -> None:
        self.item, self.threads, self.awaits = item, threads, awaits
        # Explaining a failure is slow, and Jostle does it from the exception.
        item.repr_failure = item._repr_failure_py = lambda *args, **kwargs: "failed"
        runtest = item.runtest
        item.runtest = lambda: self.run_body(runtest)

    def choose_selected(self) -> None:
        name, position, threads, awaits = runtime.selection().split()
        item = self.choices.get(name) or self.choices.get(position)
        if not item:
            give_up("\n".join(["a second collection did not find it", *self.problems]))
        self.choose(item, int(threads), awaits == "1")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems.append(report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:  # Only subtests get here.
            self.errors.append(AssertionError(f"a subtest failed: {report.head_line}"))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout's alarm would be one more signal to inject, and Jostle finds hangs itself."""
        return True

    def run_body(self, runtest: Callable[[], None]) -> None:
        body = getattr(self.item, "obj", None)
        if body and self.awaits:
            self.item.obj = awaited(body)
        if body and self.threads > 1:
            self.item.obj = on_threads(self.item.obj, self.threads)
        try:
            if type(self.item) is pytest.Function and is_plain_function(body):
                # pytest's own calls on the way to the function are left out of the search.
                self.item.obj = explored(self.item.obj, self.resets_caches)
                runtest()
            else:
                explored(runtest, self.resets_caches)()
        finally:
            if body:
                self.item.obj = body

    def run_phase(self, when: Any, **arguments: Any) -> bool:
        hooks = self.item.ihook
        phase = getattr(hooks, "pytest_runtest_" + when)
        call = pytest.CallInfo.from_call(lambda: phase(item=self.item, **arguments), when)
        report = hooks.pytest_runtest_makereport(item=self.item, call=call)  # Fixtures may look at it.
        if report.failed:
            self.errors.append(call.excinfo.value if call.excinfo else AssertionError(report.longreprtext))
        return bool(report.passed)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self) -> bool:
        if self.has_run and hasattr(self.item, "_initrequest"):  # Stress runs it again in the same process.
            self.item._initrequest()
        self.has_run = True
        if self.run_phase("setup"):
            self.run_phase("call")
        self.run_phase("teardown", nextitem=None)
        return True

    def run(self) -> None:
        runtime.stop_failing()
        runtime.set_aside(True)  # It stays so after the test, or finalizing pytest would be explored too.
        if not self.item:
            self.choose_selected()
        self.item.config.hook.pytest_runtest_protocol(item=self.item, nextitem=None)
        if hasattr(self.item, "funcargs"):
            self.item.funcargs = None  # As pytest does. Their destructors are part of the run.
        if self.errors:
            raise self.errors[0]
