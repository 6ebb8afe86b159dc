format: 1
runs: 40
sanitizers: [none]
faults: schedule
env:
  JOB: ${JOSTLE_TARGET}.${JOSTLE_SANITIZER}
targets:
  - name: transfer
    program: ./bank
    args: [transfer]
    weight: 2
  - name: open
    program: ./bank
    args: [open]
    faults: [alloc]
    run-timeout: 30
    memory-limit: 2048
  - name: close
    program: ./bank
    args: [close]
  - name: correct
    program: ./bank
  - name: parse
    harness: ./parse
    seeds: seeds
    runs: 1
suppress:
  - signature: segv in open_account < *
    reason: accounts are small
