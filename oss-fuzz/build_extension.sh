#!/usr/bin/env bash
# Builds the Python package in the present folder, and a libFuzzer target for each of its workloads.
# Usage: build_extension.sh FILE.py:FUNCTION...    `jostle ossfuzz` writes a build.sh that calls this.
set -euo pipefail
# shellcheck source=oss-fuzz/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

[ $# -gt 0 ] || die "build_extension.sh needs a FILE.py:FUNCTION"
for workload in "$@"; do
    [ -f "${workload%:*}" ] || die "${workload%:*} is not in $PWD"
done
build_jostle jostle-harness

packages=$OUT/python/packages
points="-DJOSTLE -I$JOSTLE/include -Xclang -fsanitize-coverage-trace-loads -Xclang -fsanitize-coverage-trace-stores"
# The function and vptr checks misfire on CPython's casts.
CFLAGS="$CFLAGS $points -fno-sanitize=function,vptr" CXXFLAGS="$CXXFLAGS $points -fno-sanitize=function,vptr" \
    LDSHARED="$CC -shared" "$PYTHON" -m pip install --no-cache-dir --upgrade --target "$packages" .
cp -r "$JOSTLE/python/jostle" "$packages/"

read -ra compiler_flags <<<"$CFLAGS"
read -ra linker_flags <<<"$CXXFLAGS $LIB_FUZZING_ENGINE"
for workload in "$@"; do
    file=${workload%:*} function=${workload##*:}
    module=$(basename "$file" .py)
    name=$module-$function
    cp "$file" "$packages/"
    "$CC" "${compiler_flags[@]}" -I"$JOSTLE/include" -I"$(python_setting include)" -DMODULE="\"$module\"" \
        -DFUNCTION="\"$function\"" -c "$JOSTLE/harnesses/python_function.c" -o "$JOSTLE_WORK/$name.o"
    "$CXX" "$JOSTLE_WORK/$name.o" "${linker_flags[@]}" -rdynamic "$AS_RPATH" "-Wl,-rpath,$OWN_LIBRARIES" \
        -Wl,-u,LLVMFuzzerTestOneInput \
        "$JOSTLE_WORK/lib/jostle/libjostle-harness.a" "$LIBPYTHON" -lm -ldl -lpthread -o "$OUT/$name"
    add_target "$name" "corpus/$name"
done
carry_python
