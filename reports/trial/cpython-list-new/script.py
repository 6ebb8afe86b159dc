import os
import sys
import tempfile

sys.path.insert(0, os.getcwd())
import multidict
from multidict import CIMultiDict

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


def together(*functions):
    import threading

    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


obj1 = CIMultiDict([("a", 1), ("A", 2), ("b", 3)])
attempt(lambda: obj1.to_dict())


def thread1():
    attempt(lambda: obj1.__repr__())
    attempt(lambda: obj1.__delitem__(OnDel(0, lambda: obj1.to_dict())))


def thread2():
    attempt(lambda: obj1.__contains__(0))


together(thread1, thread2)
