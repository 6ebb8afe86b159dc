"""A pytest session inside a driver, held open between the collection of one test and its set-up."""

import faulthandler
import functools
import gc
import inspect
import os
import sys
from typing import Any, Callable, Iterator, List, NoReturn

import _jostle
import pytest
from _pytest.config import _prepareconfig

from .addresses import Address, AddressBook
from .invocation import Json, enter_session, override_options, with_options
from .parallel import on_threads


def give_up(problem: str) -> NoReturn:
    _jostle.give_up(problem.encode("utf-8", "backslashreplace"))


def is_plain_function(function: Any) -> bool:
    kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return not any(is_kind(each) for is_kind in kinds for each in (function, inspect.unwrap(function)))


def reset_caches() -> None:
    """A tape counts allocations and frees, and these caches add some that depend on addresses and history."""
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    if gc.isenabled():
        gc.collect()  # It empties the free lists.


def explored(function: Callable[..., object], resets_caches: bool) -> Callable[..., object]:
    """The search acts only inside this call, and where other threads can run."""

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        bound = functools.partial(function, *arguments, **keywords)
        if resets_caches:
            reset_caches()
        _jostle.set_aside(False)
        try:
            return _jostle.call(bound)
        finally:
            _jostle.set_aside(True)

    return call


def shareable_fixtures(item: Any) -> Iterator[str]:
    """The leading wide-scoped fixtures that have no teardown, which a driver would never get to run."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})

    def is_shareable(name: str) -> bool:
        if name == "pytestconfig" or name not in definitions:  # `request` has none, and can add finalizers.
            return name == "pytestconfig"
        fixture = definitions[name][-1]
        is_plain = is_plain_function(fixture.func)
        is_wide = fixture.scope in ("session", "package", "module")
        return (
            is_wide and is_plain and name not in fixture.argnames and all(map(is_shareable, fixture.argnames))
        )

    for name in getattr(item, "fixturenames", ()):
        if not is_shareable(name):
            return
        yield name


class TestSession:
    def __init__(self, description: Json) -> None:
        self.threads: int = description["threads"]
        self.resets_caches: bool = description["format"] >= 2
        self.problems: List[str] = []
        self.errors: List[BaseException] = []
        self.item: Any = self.collect(description)
        self.has_run = False
        # Explaining a failure is slow, and Jostle does it from the exception.
        self.item.repr_failure = self.item._repr_failure_py = lambda *args, **kwargs: "failed"
        runtest = self.item.runtest
        self.item.runtest = lambda: self.run_body(runtest)
        for name in shareable_fixtures(self.item):
            self.item.session._setupstate.setup(self.item.parent)
            self.item._request.getfixturevalue(name)

    def collect(self, description: Json) -> pytest.Item:
        address = Address(*(description["test"][key] for key in ("function", "name", "index")))
        file, *names = address.function
        path = os.path.abspath(file)
        args = enter_session(description)
        sys.argv[:] = ["pytest", *args]
        book = AddressBook()
        config = _prepareconfig(with_options(args, *description["options"]), [book])
        override_options(config)
        config.option.pyargs = False
        config.option.basetemp, config.option.log_file = None, os.devnull  # Both would be emptied.
        config.args = ["::".join([path, *names]) if description["is_function"] else path]
        config._do_configure()
        config.pluginmanager.register(self)  # last, so that its hooks come first
        faulthandler.disable()
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        try:
            config.hook.pytest_collection(session=session)
        except pytest.UsageError as error:
            self.problems.append(str(error))
        item = book.find(address)
        return item or give_up("\n".join([f"{file} no longer has {address.name}", *self.problems]))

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
        if body and self.threads > 1:
            self.item.obj = on_threads(body, self.threads)
        try:
            if type(self.item) is pytest.Function and is_plain_function(body):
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
        _jostle.stop_failing()
        _jostle.set_aside(True)  # It stays so after the test, or finalizing pytest would be explored too.
        self.item.config.hook.pytest_runtest_protocol(item=self.item, nextitem=None)
        if hasattr(self.item, "funcargs"):
            self.item.funcargs = None  # As pytest does. Their destructors are part of the run.
        if self.errors:
            raise self.errors[0]
