"""Switches between two greenlets, and abandons one."""

import greenlet


def alone() -> None:
    main = greenlet.getcurrent()
    child = greenlet.greenlet(lambda first: main.switch([first], key=2))
    child.switch(1)
    repr(child)
