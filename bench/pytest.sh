# shellcheck shell=bash
# What `pytest --jostle` costs a suite that needs no search, beside plain pytest. The tests are nearly empty, which
# is the worst case. scripts/trial measures real suites.

# cpu_seconds COMMAND...
cpu_seconds() {
    local TIMEFORMAT='%U + %S'
    calculate "$({ time "$@" >"$SCRATCH/log" 2>&1; } 2>&1)"
}

bench_pytest() {
    need_python_tools
    local plain explored command=(env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "PYTHONPATH=$ROOT/python" "PATH=$BUILD/bin:$PATH"
        "$BUILD/venv/bin/python" -m pytest -q -p pytest_jostle --rootdir "$SCRATCH" "$SCRATCH/test_many.py")
    printf '%s\n' 'import pytest' '@pytest.mark.parametrize("n", range(500))' 'def test_it(n): assert sorted([n, 1])' \
        >"$SCRATCH/test_many.py"
    "${command[@]}" --jostle >"$SCRATCH/log" || die "$(cat "$SCRATCH/log")"
    for _ in $(seq "${ROUNDS:-3}"); do
        plain=$(cpu_seconds "${command[@]}")
        explored=$(cpu_seconds "${command[@]}" --jostle)
        printf '%s\t%s\t%s\n' "$plain" "$explored" "$(calculate "$explored / $plain")"
    done | tee "$RESULTS/pytest.tsv"
    echo "Columns: CPU seconds of plain pytest, of --jostle, and their ratio. Median: $(cut -f3 "$RESULTS/pytest.tsv" | median)"
}
