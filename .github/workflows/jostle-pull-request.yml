# A short search from the nightly corpus. It fails on a finding that the nights have not seen, and keeps nothing.
name: Jostle pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: jostle-${{ github.ref }}
  cancel-in-progress: true

jobs:
  search:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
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
      - name: Search, and fail on a new finding
        run: jostle nightly --time 5m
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
