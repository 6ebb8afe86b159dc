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

# Prints the `test` folder of CPython 3.13's library. conda-forge leaves it out, so it comes from Debian 13.
cpython_tests() {
    local mirror folder=$REAL_CACHE/cpython-tests keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    local tests=$folder/usr/lib/python3.13/test
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o APT::Sandbox::User=root)
    if [ ! -f "$tests/test_queue.py" ]; then
        have apt-get || die "set CPYTHON_TESTS to the 'test' folder of CPython 3.13's library"
        need debian-archive-keyring=$keyring
        mkdir -p "$folder/lists/partial" "$folder/cache"
        mirror=$(apt-get indextargets --format "\$(REPO_URI)" 'Label: Debian' | sed -n 1p)
        echo "deb [signed-by=$keyring] $mirror trixie main" >"$folder/sources.list"
        (cd "$folder" && "${apt[@]}" update && "${apt[@]}" download libpython3.13-{stdlib,testsuite} &&
            for package in *.deb; do dpkg-deb -x "$package" .; done) >&2 ||
            die "could not get CPython's tests from Debian 13; set CPYTHON_TESTS to the 'test' folder of 3.13's library"
    fi
    echo "$tests"
}

bench_correct() {
    local version pythons=() tests
    tests=${CPYTHON_TESTS:-$(cpython_tests)}
    for version in 3.13.16 3.14.7t; do
        install_for_verdicts $version
        pythons+=("$PYTHON")
    done
    [ -f "$tests/test_queue.py" ] || die "CPYTHON_TESTS is not the 'test' folder of CPython 3.13's library"
    rm -rf "$RESULTS/correct"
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
