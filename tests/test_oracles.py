"""Each oracle finds its bug in a stock build of targets/oracles, and nothing in the twin."""

import pytest
from flawed_module import OURS, case_of, functions, search

# workload, kind, levers, a function in the signature, in the allocating stack, in the freeing stack
BUGS = [
    ("read_freed", "heap-use-after-free", [], "record_read", "record_new", "record_free"),
    ("write_freed", "heap-use-after-free", [], "record_write", "record_new", "record_free"),
    ("use_borrowed", "heap-use-after-free", [], "", "use_borrowed", "use_borrowed"),
    ("free_twice", "double-free", ["alloc"], "free_twice", "record_new", "record_free"),
    ("use_unchecked", "segv", ["alloc"], "record_write", None, None),
    ("write_past_end", "heap-buffer-overflow", [], "write_past_end", "text_new", None),
    ("write_past_large_end", "heap-buffer-overflow", [], "text_fill", "text_new", None),
    ("read_past_end", "heap-buffer-overflow", [], "record_read", "record_new", None),
    ("track_twice", "gc-tracked-twice", [], "new_tracked_twice", None, None),
    ("die_tracked", "gc-freed-while-tracked", ["gc"], "dealloc_while_tracked", None, None),
    ("leave_in_list", "gc-freed-while-tracked", [], "", "cell_new", None),
    ("break_link", "gc-list-corrupt", [], "", None, None),
    ("overcount", "gc-traverse-overcount", ["gc"], "traverse_twice", None, None),
    ("allocate_detached", "no-thread-state", [], "make_result", None, None),
    ("return_null_silently", "bad-error-return", ["alloc"], "return_null_silently", None, None),
    ("return_despite_error", "bad-error-return", ["alloc"], "return_despite_error", None, None),
    ("log_signal", "signal-unsafe-call", ["signal"], "log_signal", None, None),
    ("measure_depth", "stack-overflow", ["stack"], "depth_of", None, None),
    ("overlap_slots", "pool-overlap", [], "overlap_slots", "slot_take", None),
    ("release_twice", "pool-double-release", [], "release_twice", "slot_take", "slot_give_back"),
    ("use_recycled", "pool-use-after-release", [], "slot_use", "slot_take", "slot_give_back"),
    ("complete_twice", "callback-fired-twice", [], "complete_twice", "request_begin", "request_complete"),
    ("never_complete", "callback-never-fired", [], "request_begin", "request_begin", None),
]


@pytest.mark.parametrize(
    ("workload", "kind", "levers", "signed", "made", "freed"), BUGS, ids=[b[0] for b in BUGS]
)
def test_bug_is_found_and_blamed(jostle, tmp_path, workload, kind, levers, signed, made, freed):
    named = ["--faults", "stack"] if kind == "stack-overflow" else []  # Otherwise it is a note.
    case = case_of(search(jostle, workload, "--focus", "flawed", *named, expect=1), tmp_path)
    assert (case["kind"], case["faults"], case["blame"]) == (
        kind,
        levers,
        None if "corrupt" in kind else OURS,
    )
    assert signed in case["signature"]
    assert not made or made in functions(case["memory"]["allocated"])
    assert not freed or freed in functions(case["memory"]["freed"])


@pytest.mark.parametrize(("workload", "runs"), [("everything", 100), ("measure_depth", 12)])
def test_twin_is_clean(jostle, workload, runs):
    assert search(jostle, workload, "--focus", "flawed", fixed=True, runs=runs, expect=0)["runs"] == runs


@pytest.mark.parametrize("workload", ["leak_memory", "leak_object"])
def test_leak_is_found_with_its_allocation(jostle, tmp_path, workload):
    case = case_of(search(jostle, workload, "--leaks", runs=1, expect=1), tmp_path)
    assert (case["kind"], case["blame"]) == ("memory-leak", OURS)
    assert workload in functions(case["memory"]["allocated"])


def test_reference_leak_names_the_object(jostle, tmp_path):
    case = case_of(search(jostle, "leak_reference", "--leaks", runs=1, expect=1), tmp_path)
    assert case["kind"] == "reference-leak"
    assert "<object object" in case["message"]


def test_leaks_are_opt_in_and_the_twin_has_none(jostle):
    search(jostle, "leak_memory", runs=3, expect=0)
    notes = search(jostle, "everything", "--leaks", fixed=True, runs=1, expect=0)["notes"]
    assert not any("Leaks were not checked" in note for note in notes)
