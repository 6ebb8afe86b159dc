# Builds the targets of .clusterfuzzlite/, and fuzzes them briefly for each pull request and longer each night.
name: Jostle ClusterFuzzLite

on:
  pull_request:
  schedule:
    - cron: "47 2 * * *"
  workflow_dispatch:

permissions:
  actions: read
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [address, undefined]
    steps:
      # The actions clone the project too late to see project.yaml, and would run the targets on Ubuntu 20.04.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ github.token }}
          keep-unaffected-fuzz-targets: true
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: c
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ github.token }}
          mode: ${{ github.event_name == 'pull_request' && 'code-change' || 'batch' }}
          fuzz-seconds: ${{ github.event_name == 'pull_request' && 300 || 3600 }}
