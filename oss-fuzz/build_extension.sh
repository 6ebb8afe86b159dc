#!/usr/bin/env bash
# Builds the Python package in the present folder, and a libFuzzer target for each of its workloads.
# Usage: build_extension.sh [--python VERSION] [--faults LIST] [--env NAME=VALUE]... FILE.py:FUNCTION...
# `jostle ossfuzz` writes a build.sh that calls this.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

# Unlike the python command, an embedded interpreter takes the C locale to mean ASCII.
presets=(LC_CTYPE=C.UTF-8)
while [ $# -ge 2 ]; do
    case $1 in
    --python) PYTHON=$("$here/../scripts/get-python" "$2") ;;
    --faults) presets+=("--faults=$2") ;;
    --env) presets+=("$2") ;;
    *) break ;;
    esac
    shift 2
done
# shellcheck source=oss-fuzz/common.sh
source "$here/common.sh"

[ $# -gt 0 ] || die "build_extension.sh needs a FILE.py:FUNCTION"
for workload in "$@"; do
    [ -f "${workload%:*}" ] || die "${workload%:*} is not in $PWD"
done
build_jostle jostle-harness

packages=$OUT/python/packages
points="-DJOSTLE -I$JOSTLE/include -Xclang -fsanitize-coverage-trace-loads -Xclang -fsanitize-coverage-trace-stores"
# A coverage build has no fuzzer's coverage to turn those on, and its tapes must meet the same scheduling points.
[ "$SANITIZER" != coverage ] || points+=" -Xclang -fsanitize-coverage-type=1"
# The function and vptr checks misfire on CPython's casts.
points+=" -fno-sanitize=function,vptr"
CFLAGS="$CFLAGS $points" CXXFLAGS="$CXXFLAGS $points" LDSHARED="$CC -shared" LDCXXSHARED="$CXX -shared" \
    "$PYTHON" -m pip install --no-cache-dir --upgrade --target "$packages" .
cp -r "$JOSTLE/python/jostle" "$packages/"

# The coverage report includes only the libraries that ldd lists, so there the targets link to the extensions.
covered=()
if [ "$SANITIZER" = coverage ]; then
    while IFS= read -r -d '' library; do
        folder=${library%/*}
        if [[ $(readelf -SW "$library") == *__llvm_covmap* ]]; then
            covered+=("-L$folder" "-Wl,-rpath,\$ORIGIN${folder#"$OUT"}" "-l:${library##*/}")
        fi
    done < <(find "$packages" -type f \( -name '*.so' -o -name '*.so.*' \) -print0 | sort -z)
    repeated=$(printf '%s\n' "${covered[@]}" | sed -n 's/^-l://p' | sort | uniq -d)
    [ -z "$repeated" ] || echo "jostle: of the extensions that share a name, only one is reported: $repeated" >&2
fi

read -ra compiler_flags <<<"$CFLAGS"
read -ra linker_flags <<<"$CXXFLAGS $LIB_FUZZING_ENGINE"

# ASan wraps __cxa_throw, and looks for the real one only in the target's own libraries. OSS-Fuzz's libc++ is
# static, so an extension's copy is out of its sight, and the first exception would end the run.
read -ra cxx_flags <<<"$CXXFLAGS"
exceptions=$OUT/python/lib/libjostle-exceptions.so
mkdir -p "${exceptions%/*}"
"$CXX" "${cxx_flags[@]}" -shared -xc++ /dev/null -fPIC -Wl,--no-as-needed,-soname,"${exceptions##*/}" \
    -Wl,-u,__cxa_throw,-u,__cxa_rethrow_primary_exception -o "$exceptions"

bytes=$(printf '%s\0' "${presets[@]}" '' | od -An -v -td1 | tr -s ' \n' ,)
echo "char jostle_presets[] = {${bytes#,}};" | cat "$here/presets.c" - >"$JOSTLE_WORK/presets.c"
"$CC" "${compiler_flags[@]}" -c "$JOSTLE_WORK/presets.c" -o "$JOSTLE_WORK/presets.o"
for workload in "$@"; do
    file=${workload%:*} function=${workload##*:}
    module=$(basename "$file" .py)
    name=$module-$function
    cp "$file" "$packages/"
    "$CC" "${compiler_flags[@]}" -I"$JOSTLE/include" -I"$(python_setting include)" -DMODULE="\"$module\"" \
        -DFUNCTION="\"$function\"" -c "$JOSTLE/harnesses/python_function.c" -o "$JOSTLE_WORK/$name.o"
    "$CXX" "$JOSTLE_WORK/$name.o" "$JOSTLE_WORK/presets.o" "${linker_flags[@]}" -rdynamic "$AS_RPATH" \
        "-Wl,-rpath,$OWN_LIBRARIES" -Wl,-u,LLVMFuzzerTestOneInput,--wrap=main \
        "$JOSTLE_WORK/lib/jostle/libjostle-harness.a" "$LIBPYTHON" -Wl,--no-as-needed "$exceptions" "${covered[@]}" \
        -lm -ldl -lpthread -o "$OUT/$name"
    add_target "$name" "corpus/$name"
done
carry_python
