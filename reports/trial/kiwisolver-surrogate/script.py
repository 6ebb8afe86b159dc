import os
import sys
import tempfile

sys.path.insert(0, os.getcwd())
import kiwisolver
from kiwisolver import Variable

os.chdir(tempfile.mkdtemp())


def attempt(call):
    try:
        call()
    except BaseException as error:
        if type(error) is SystemError and "return" in str(error):
            raise  # The C API was misused.


obj1 = Variable("x")
attempt(lambda: obj1.setName("q\ud800"))
