# Searches the targets in jostle.yaml on several machines, and fails only on a new finding.
name: Jostle nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night starts from what the one before kept.
concurrency: jostle-nightly

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up-jostle
      - name: Restore the corpus and the known cases
        uses: actions/cache/restore@v6
        with:
          path: jostle-nightly/kept
          key: jostle-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jostle-
      - name: Search
        # Status 1 is a finding, which is for the merge to report.
        run: jostle nightly --shard "$SHARD" --seed "$GITHUB_RUN_NUMBER" || [ $? -eq 1 ]
        # Less than the job's, so that what an unfinished shard found is still uploaded.
        timeout-minutes: 100
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: jostle-shard-${{ matrix.shard }}
          path: jostle-nightly/shards
          overwrite: true
          retention-days: 3

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up-jostle
      - name: Restore the corpus and the known cases
        uses: actions/cache/restore@v6
        with:
          path: jostle-nightly/kept
          key: jostle-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jostle-
      - uses: actions/download-artifact@v8
        with:
          pattern: jostle-shard-*
          path: jostle-nightly/shards
          merge-multiple: true
      - name: Merge, and fail on a new finding
        run: jostle nightly merge
      - name: Keep the corpus and the known cases
        uses: actions/cache/save@v6
        if: ${{ !cancelled() && hashFiles('jostle-nightly/report/summary.md') != '' }}
        with:
          path: jostle-nightly/kept
          key: jostle-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('jostle-nightly/report/summary.md') != '' }}
        run: cat jostle-nightly/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: jostle-report
          path: |
            jostle-nightly/report
            jostle-nightly/kept
          overwrite: true
      - name: Leave out suppressed findings, which GitHub would show as alerts
        if: ${{ !cancelled() && hashFiles('jostle-nightly/report/jostle.sarif') != '' }}
        run: jq '.runs[].results |= map(select(.suppressions | not))' jostle-nightly/report/jostle.sarif > upload.sarif
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('jostle-nightly/report/jostle.sarif') != '' }}
        with:
          sarif_file: upload.sarif
          category: jostle
