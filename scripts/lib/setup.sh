# shellcheck shell=bash
# Shared by the scripts: installs what is missing and builds what is stale. All of its output goes to stderr.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# A read-only checkout builds in the user's cache.
if [ -n "${JOSTLE_BUILD:-}" ]; then
    BUILD=$JOSTLE_BUILD
elif [ -w "$ROOT" ]; then
    BUILD=$ROOT/build
else
    BUILD=${XDG_CACHE_HOME:-$HOME/.cache}/jostle/build-$(printf %s "$ROOT" | cksum | cut -d' ' -f1)
fi
export JOSTLE_BUILD=$BUILD

die() {
    echo "jostle: $*" >&2
    exit 2
}

# have CHECK: CHECK is a program's name, or the path of a file, which may hold wildcards.
have() {
    case $1 in
    /*) compgen -G "$1" >/dev/null ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

# need PACKAGE=CHECK...: installs each Debian package whose check fails. Elsewhere, names what is missing.
need() {
    local pair missing=() as_root=()
    for pair in "$@"; do
        have "${pair#*=}" || missing+=("${pair%%=*}")
    done
    [ ${#missing[@]} -eq 0 ] && return
    have apt-get || die "missing (by their Debian names): ${missing[*]}. Install their equivalents and try again."
    if [ "$(id -u)" -ne 0 ]; then
        have sudo || die "missing packages. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "jostle: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

need_build_tools() {
    need clang-19=clang-19 cmake=cmake ninja-build=ninja pkg-config=pkg-config g++=g++ \
        'libclang-rt-19-dev=/usr/lib*/clang/19/lib/*/libclang_rt.asan*.a' \
        libdw-dev=/usr/include/elfutils/libdwfl.h libjansson-dev=/usr/include/jansson.h \
        libiberty-dev=/usr/include/libiberty/demangle.h libcmocka-dev=/usr/include/cmocka.h \
        libgmime-3.0-dev=/usr/include/gmime-3.0/gmime/gmime-encodings.h \
        libyaml-dev=/usr/include/yaml.h 'python3-dev=/usr/include/python3*/Python.h'
    [ "$(uname -m)" != x86_64 ] || need libzydis-dev=/usr/include/Zydis/Zydis.h
}

# build TARGET...: quiet unless something fails. The lock lets several scripts start at once.
build() {
    need_build_tools
    mkdir -p "$BUILD" || die "cannot make $BUILD; set JOSTLE_BUILD to a folder that you can write"
    (
        flock 9
        if [ ! -f "$BUILD/build.ninja" ]; then
            echo "jostle: building in $BUILD" >&2
            cmake -S "$ROOT" -B "$BUILD" -G Ninja -DCMAKE_C_COMPILER=clang-19 >"$BUILD/build.log" 2>&1 || exit
        fi
        ninja -C "$BUILD" "$@" >"$BUILD/build.log" 2>&1
    ) 9>"$BUILD/build.lock" || {
        cat "$BUILD/build.log" >&2
        die "the build failed"
    }
}

# The test runner and the Python linters, in $BUILD/venv.
need_python_tools() {
    local wanted=$ROOT/scripts/lib/requirements.txt
    cmp -s "$wanted" "$BUILD/venv/requirements.txt" && return
    need 'python3-venv=/usr/lib*/python3*/ensurepip/__init__.py'
    python3 -m venv "$BUILD/venv" >&2 || die "could not make a virtual environment with $(command -v python3)"
    "$BUILD/venv/bin/pip" install -q --disable-pip-version-check -r "$wanted" >&2 ||
        die "could not install the packages in $wanted"
    cp "$wanted" "$BUILD/venv/requirements.txt"
}
