# shellcheck shell=bash
# Whether Jostle's verdicts can be trusted: no alarm on correct programs, and no pass for broken ones.

# shellcheck source=scripts/lib/real.sh
source "$ROOT/scripts/lib/real.sh"

# Sets PYTHON to an interpreter that has the packages whose tests are run. A version may end in t.
install_for_verdicts() {
    local release=${1%t}
    local abi=${release%.*}
    environment "verdicts-$1" "python=$release=*_cp${abi/./}${1#"$release"}" -- \
        bitarray==3.13.0 regex==2026.12.23 simplejson==4.3.0
}

bench_correct() {
    local version pythons=() tests=${CPYTHON_TESTS:-}
    for version in 3.13.16 3.14.7t; do
        install_for_verdicts $version
        pythons+=("$PYTHON")
    done
    [ -f "$tests/test_queue.py" ] ||
        die "set CPYTHON_TESTS to the 'test' folder of CPython 3.13's library; conda-forge leaves it out"
    python3 "$ROOT/bench/verdicts/correct.py" "$JOSTLE" "$RESULTS/correct" "$tests" "${pythons[@]}"
}

bench_mutants() {
    install_for_verdicts 3.13.16
    local with_gil=$PYTHON
    install_for_verdicts 3.14.7t
    rm -rf "$RESULTS/mutants"
    need_clang
    CLANG=$CLANG python3 "$ROOT/bench/verdicts/mutants.py" "$JOSTLE" "$RESULTS/mutants" "$with_gil" "$PYTHON"
}
