# The fixed twins of the specimens, which must stay clean. Run it with scripts/nightly.
format: 1
time: 30m
sanitizers: [none, address]
build: scripts/nightly build
env:
  PYTHONPATH: ${JOSTLE_BUILD}/nightly/${JOSTLE_TARGET}.${JOSTLE_SANITIZER}

targets:
  - name: heap-race
    run: targets/heap_race/workload.py:scenario
    focus: sampling_heap
    weight: 2
  - name: signal-unwind
    run: targets/signal_unwind/workload.py:scenario
    focus: stack_sampler
  - name: finalized-handle
    run: targets/engine/finalized_handle.py:scenario
    focus: dependency_engine
  - name: recycled-operator
    run: targets/engine/recycled_operator.py:scenario
    focus: dependency_engine
    weight: 2
  - name: deep-teardown
    run: targets/deep_teardown/workload.py:scenario
    focus: autograd
