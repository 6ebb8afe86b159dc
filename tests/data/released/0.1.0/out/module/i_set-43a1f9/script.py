import os
import sys
import tempfile

sys.path.insert(0, os.getcwd())
import ctypes
from ctypes import POINTER, c_int, cast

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


obj1 = cast(8, POINTER(c_int))
attempt(lambda: obj1.__setstate__(OnDel(0, lambda: obj1.__setitem__(0, 0))))
