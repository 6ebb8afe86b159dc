"""The harness behind `jostle fuzz --module`: each run writes a script from the tape, and then runs it."""
