# shellcheck shell=bash
# The specimens in targets/, and how to build one. Needs setup.sh.

SPECIMEN_NAMES="heap-race, signal-unwind, finalized-handle, recycled-operator, deep-teardown"

# describe_specimen NAME: sets MODULE, WORKLOAD, SOURCES and DEFINES.
# shellcheck disable=SC2034
describe_specimen() {
    local folder workload=workload.py
    DEFINES=()
    case $1 in
    heap-race) folder=heap_race MODULE=sampling_heap ;;
    signal-unwind)
        [ "$(uname -m)" = x86_64 ] || die "signal-unwind needs x86-64"
        folder=signal_unwind MODULE=stack_sampler
        ;;
    # The engine has two bugs. Each specimen keeps one.
    finalized-handle)
        folder=engine MODULE=dependency_engine workload=finalized_handle.py DEFINES=(-DFIXED_OPERATOR)
        ;;
    recycled-operator)
        folder=engine MODULE=dependency_engine workload=recycled_operator.py DEFINES=(-DFIXED_HANDLE)
        ;;
    deep-teardown) folder=deep_teardown MODULE=autograd ;;
    *) die "unknown name '$1'; choose from $SPECIMEN_NAMES" ;;
    esac
    WORKLOAD=$ROOT/targets/$folder/$workload
    mapfile -t SOURCES < <(find "$ROOT/targets/$folder" -name '*.[cS]' | sort)
}

# build_extension LABEL PYTHON SANITIZER MODULE FLAG_OR_SOURCE...: builds the module if it is stale, and sets
# EXTENSION_FOLDER to the folder that holds it.
build_extension() {
    local label=$1 python=$2 sanitizer=$3 module=$4 facts version headers flags=(-O2 -g)
    shift 4
    need_build_tools # A fresh system has no Python yet.
    facts=$("$python" -c 'import sys, sysconfig
print("%d.%d%s" % (sys.version_info[0], sys.version_info[1], sys.abiflags), sysconfig.get_path("include"))' \
        2>/dev/null) || facts=
    [ -n "$facts" ] || die "'$python' is not a Python 3 interpreter"
    read -r version headers <<<"$facts"
    [ -f "$headers/Python.h" ] || die "$headers/Python.h is missing; install the headers of $python"
    if [ "$sanitizer" != none ]; then
        local compile link
        build jostle
        compile=$("$BUILD/bin/jostle" flags --sanitizer "$sanitizer" --cflags) || exit 2
        link=$("$BUILD/bin/jostle" flags --sanitizer "$sanitizer" --ldflags) || exit 2
        read -ra flags <<<"${flags[*]} $compile $link"
    fi
    local command=("$CLANG" -std=c11 -D_GNU_SOURCE -shared -fPIC -pthread -Wall -Wextra -Qunused-arguments
        "${flags[@]}" -I "$ROOT/include" -isystem "$headers" "$@")
    # Saved cases name their binaries, so each command line keeps a folder of its own.
    EXTENSION_FOLDER=$BUILD/specimens/$label-$version-$sanitizer-$(printf %s "${command[*]}" | cksum | cut -d' ' -f1)
    local output=$EXTENSION_FOLDER/$module.so
    if [ -f "$output" ] && [ -z "$(find "$ROOT/targets" "$ROOT/include" -name '*.[chS]' -newer "$output")" ]; then
        return
    fi
    mkdir -p "$EXTENSION_FOLDER" || die "cannot make $EXTENSION_FOLDER; set JOSTLE_BUILD to a folder that you can write"
    "${command[@]}" -o "$output.$$" >&2 || die "could not build $module for $python"
    mv "$output.$$" "$output"
}
