# shellcheck shell=bash
# Shared by the builds for OSS-Fuzz and ClusterFuzzLite, which set CC, CXX, CFLAGS, CXXFLAGS,
# LIB_FUZZING_ENGINE, SANITIZER, OUT and WORK. PYTHON names the interpreter that the targets carry.

JOSTLE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
PYTHON=${PYTHON:-/usr/bin/python3}
: "${CC:?}" "${CXX:?}" "${LIB_FUZZING_ENGINE:?}" "${OUT:?}" "${WORK:?}" "${SANITIZER:?}"
JOSTLE_WORK=$WORK/jostle-$SANITIZER
# An RPATH, unlike a RUNPATH, also serves the libraries that Python loads.
# shellcheck disable=SC2016
OWN_LIBRARIES='$ORIGIN/python/lib' AS_RPATH=-Wl,--disable-new-dtags

die() {
    echo "jostle: $*" >&2
    exit 2
}

python_setting() {
    "$PYTHON" -c 'import sys, sysconfig as s; print(s.get_paths().get(sys.argv[1]) or s.get_config_var(sys.argv[1]))' "$1"
}

[ "$SANITIZER" != memory ] || die "MemorySanitizer needs all code instrumented, and this Python is not"
# By its own name: an interpreter that is linked statically, as conda's are, names the archive.
LIBPYTHON=$(python_setting LIBDIR)/libpython$(python_setting LDVERSION).so.1.0
[ -f "$LIBPYTHON" ] || die "$PYTHON has no shared libpython; install python3-dev, or set PYTHON"

# build_jostle TARGET...
build_jostle() {
    # -w: a warning of a newer compiler must not stop the build.
    cmake -S "$JOSTLE" -B "$JOSTLE_WORK" -G Ninja -DJOSTLE_ONLY_HARNESSES=ON -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS="$CFLAGS -w" -DPython3_EXECUTABLE="$PYTHON" -DCMAKE_EXE_LINKER_FLAGS="$AS_RPATH" \
        -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON -DCMAKE_INSTALL_RPATH="$OWN_LIBRARIES"
    cmake --build "$JOSTLE_WORK" --target "$@"
}

# add_target NAME [SEED_FOLDER]: the files that go beside $OUT/NAME.
add_target() {
    printf '[libfuzzer]\ndetect_leaks = 0\n\n[asan]\nallocator_may_return_null = 1\n' >"$OUT/$1.options"
    rm -f "$OUT/$1_seed_corpus.zip"
    if [ -d "${2:-}" ]; then
        "$PYTHON" -m zipfile -c "$OUT/$1_seed_corpus.zip" "$2"/*
    fi
}

# Puts the interpreter in $OUT/python, with every library but glibc that anything in $OUT needs.
carry_python() {
    local standard home
    standard=$(python_setting stdlib)
    home=$OUT/python/lib/$(basename "$standard")
    mkdir -p "$home"
    tar -C "$standard" -ch --exclude={test,idlelib,tkinter,turtledemo,ensurepip,site-packages,dist-packages} \
        --exclude={'config-3*','_tkinter.*',sitecustomize.py,__pycache__} . | tar -C "$home" -x
    # A run cannot write there, and would compile each module anew at every start.
    "$PYTHON" -m compileall -q "$home/encodings" "$home/collections" "$home/importlib" "$home"/*.py
    cp -L "$LIBPYTHON" "$OUT/python/lib/"
    # The interpreter's own files find their libraries only where they were installed.
    {
        find "$LIBPYTHON" "$standard/lib-dynload" -name '*.so*' ! -name '_tkinter.*' -print0
        find "$OUT" -path "$OUT/python/lib" -prune -o -type f \( -name '*.so*' -o -perm -u+x ! -name '*.*' \) -print0
    } | { xargs -0 ldd 2>/dev/null || true; } |
        sed -n 's/.* => \(\/.*\) (0x.*/\1/p' | awk '!seen[$0]++' | while read -r library; do
        case $library in
        "$OUT"/* | */lib[cm].so* | */libpthread.so* | */libdl.so* | */librt.so* | */libutil.so* | */libresolv.so*) ;;
        *) [ -e "$OUT/python/lib/${library##*/}" ] || cp -L "$library" "$OUT/python/lib/" ;;
        esac
    done
}
