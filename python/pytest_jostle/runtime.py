"""The runtime's module, or a stand-in for when the supervisor runs a test without Jostle, as a control."""

from typing import TYPE_CHECKING, Callable


class NoRuntime:
    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: None

    def call(self, function: Callable[[], object]) -> object:
        return function()

    def give_up(self, problem: bytes) -> None:
        raise SystemExit(problem.decode())


if TYPE_CHECKING:
    import _jostle as runtime
else:
    try:
        import _jostle as runtime
    except ImportError:
        runtime = NoRuntime()

__all__ = ["runtime"]
