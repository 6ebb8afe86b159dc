"""The parts that `jostle export` joins into one script. They run on CPython 3.6 and later, without Jostle."""
