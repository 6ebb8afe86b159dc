import os
import sys
import tempfile

sys.path.insert(0, os.getcwd())
import wrapt
from wrapt import ObjectProxy

os.chdir(tempfile.mkdtemp())


def attempt(call):
    try:
        call()
    except BaseException as error:
        if type(error) is SystemError and "return" in str(error):
            raise  # The C API was misused.


class Reentrant:
    def __init__(self, value, action):
        self.value, self.action, self.turns = value, action, 8

    def reenter(self):
        action, self.action = self.action, None
        if action and self.turns:
            self.turns -= 1
            attempt(action)
            self.action = action


class OnDel(Reentrant):
    def __del__(self):
        self.reenter()
        return None


class OnEq(Reentrant):
    def __eq__(self, other):
        self.reenter()
        return self.value % 2 == 1

    def __hash__(self):
        return 0


def walk(items, step):
    for _ in zip(range(8), items):
        if callable(step):
            step()


def together(*functions):
    import threading

    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


obj1 = ObjectProxy([1, 2])
attempt(lambda: obj1.__len__())
attempt(lambda: obj1.__str__())
attempt(lambda: obj1.__iadd__([OnDel(1, lambda: obj1.__repr__()), OnDel(1, lambda: obj1.__repr__()), OnDel(1, lambda: obj1.__repr__())]))
attempt(lambda: walk(obj1, OnEq(3, lambda: obj1.__add__(2))))


def thread1():
    attempt(lambda: obj1.__iadd__(5))
    attempt(lambda: obj1.__len__())
    attempt(lambda: obj1.__init__(obj1))


def thread2():
    attempt(lambda: obj1.__delitem__(2))


together(thread1, thread2)
