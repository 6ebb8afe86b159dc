# shellcheck shell=bash
# Jostle's own libFuzzer harnesses are built on demand. Needs setup.sh.

# build_harnesses PROGRAM...: each is NAME[-fixed]-SANITIZER.
build_harnesses() {
    need llvm-19=llvm-symbolizer-19
    build "${@/#/harness-}"
}

# build_named_harness ARGUMENT...: builds the harness that this command line of jostle's names, if any.
build_named_harness() {
    local word previous='' name='' twin='' sanitizer=address
    [[ ${1:-} == fuzz || ${1:-} == replay ]] || return 0
    for word in "$@"; do
        case $previous:$word in
        *:--fixed) twin=-fixed ;;
        --sanitizer:thread | *:--sanitizer=thread) sanitizer=thread ;;
        --out:*) ;;
        *)
            case ${word#--harness=} in
            allocator | gc-tracking | finalizer | engine-callbacks | signal-sampling | graph-teardown)
                name=${name:-${word#--harness=}}
                ;;
            esac
            ;;
        esac
        previous=$word
    done
    [ -z "$name" ] || build_harnesses "$name$twin-$sanitizer"
}
