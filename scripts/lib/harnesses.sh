# shellcheck shell=bash
# Jostle's own libFuzzer harnesses are built on demand. Needs setup.sh.

# build_harnesses PROGRAM...: each is NAME[-fixed]-SANITIZER.
build_harnesses() {
    need_clang
    need "llvm-$CLANG_VERSION=llvm-symbolizer${CLANG##*clang}"
    build "${@/#/harness-}"
}

# build_named_harness ARGUMENT...: builds the harness that this command line of jostle's names, if any.
build_named_harness() {
    local word given previous='' name='' twin='' sanitizer=address
    [[ ${1:-} == fuzz || ${1:-} == replay ]] || return 0
    for word in "$@"; do
        case $previous:$word in
        *:--fixed) twin=-fixed ;;
        --sanitizer:thread | *:--sanitizer=thread) sanitizer=thread ;;
        --out:*) ;;
        *)
            given=${word#--harness=}
            if [ -f "$ROOT/harnesses/${given//-/_}.c" ] && [ -d "$ROOT/corpus/$given" ]; then name=${name:-$given}; fi
            ;;
        esac
        previous=$word
    done
    [ -z "$name" ] || build_harnesses "$name$twin-$sanitizer"
}

# ClusterFuzz's stack parser, in $BUILD/clusterfuzz, without the cloud libraries that the rest of it needs.
need_clusterfuzz_parser() {
    local folder=$BUILD/clusterfuzz pip=("$BUILD/venv/bin/pip" install -q --disable-pip-version-check --upgrade)
    need_python_tools
    (
        flock 9
        [ ! -f "$folder/.ready" ] || exit 0
        "${pip[@]}" --target "$folder" protobuf==3.20.3 pyyaml==6.0.2 requests==2.32.3 six==1.17.0 &&
            "${pip[@]}" --target "$folder" --no-deps clusterfuzz==2.6.0 && touch "$folder/.ready"
    ) 9>"$BUILD/clusterfuzz.lock" >&2 || die "could not install ClusterFuzz's stack parser"
}
