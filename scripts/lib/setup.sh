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

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

update_package_lists() {
    [ -z "${LISTS_ARE_FRESH:-}" ] && { [ "$(id -u)" -eq 0 ] || have sudo; } || return 0
    as_root apt-get update -qq >&2 || true
    LISTS_ARE_FRESH=1
}

# apt_offers PACKAGE: false for a name that is unknown or only virtual.
apt_offers() {
    have apt-get && update_package_lists && [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}

# need PACKAGE=CHECK...: installs each Debian package whose check fails. Elsewhere, names what is missing.
need() {
    local pair missing=()
    for pair in "$@"; do
        have "${pair#*=}" || missing+=("${pair%%=*}")
    done
    [ ${#missing[@]} -eq 0 ] && return
    have apt-get || die "missing (by their Debian names): ${missing[*]}. Install their equivalents and try again."
    [ "$(id -u)" -eq 0 ] || have sudo || die "missing packages. As root, run: apt-get install ${missing[*]}"
    echo "jostle: installing ${missing[*]}" >&2
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

# Any clang from 15 on will do. CI uses the first.
CLANG_VERSIONS=(19 {30..20} {18..15})

find_clang() {
    local name major
    for name in "${CLANG_VERSIONS[@]/#/clang-}" clang; do
        have "$name" && major=$("$name" -dumpversion) && [ "${major%%.*}" -ge 15 ] && CLANG=$name && return
    done
    return 1
}

# Sets CLANG, CLANGXX and CLANG_VERSION. The caller may have chosen CLANG.
# shellcheck disable=SC2034
need_clang() {
    local version
    [ -z "${CLANG_VERSION:-}" ] || return 0
    if [ -z "${CLANG:-}" ] && ! find_clang; then
        for version in "${CLANG_VERSIONS[@]}"; do
            apt_offers "clang-$version" && need "clang-$version=clang-$version" && break
        done
        find_clang || die "missing: clang 15 or later, with compiler-rt. Install it and try again."
    fi
    version=$("$CLANG" -dumpversion) || die "CLANG is $CLANG, which does not run"
    CLANG_VERSION=${version%%.*}
    [ "$CLANG_VERSION" -ge 15 ] || die "CLANG is $CLANG, of version $version; Jostle needs 15 or later"
    CLANGXX=${CLANG%clang*}clang++${CLANG##*clang}
    need "libclang-rt-$CLANG_VERSION-dev=$("$CLANG" -print-resource-dir)/lib/*/libclang_rt.asan*.a"
}

need_build_tools() {
    need_clang
    need cmake=cmake ninja-build=ninja pkg-config=pkg-config g++=g++ \
        libdw-dev=/usr/include/elfutils/libdwfl.h libjansson-dev=/usr/include/jansson.h \
        libiberty-dev=/usr/include/libiberty/demangle.h libcmocka-dev=/usr/include/cmocka.h \
        libgmime-3.0-dev=/usr/include/gmime-3.0/gmime/gmime-encodings.h \
        libyaml-dev=/usr/include/yaml.h 'python3-dev=/usr/include/python3*/Python.h'
    # The build says what is lost where there is no Zydis, or an old one.
    if [ "$(uname -m)" = x86_64 ] && [ ! -f "$BUILD/build.ninja" ] && ! have /usr/include/Zydis/Zydis.h &&
        apt_offers libzydis-dev; then
        need libzydis-dev=/usr/include/Zydis/Zydis.h
    fi
}

# build TARGET...: quiet unless something fails. The lock lets several scripts start at once.
build() {
    need_build_tools
    mkdir -p "$BUILD" || die "cannot make $BUILD; set JOSTLE_BUILD to a folder that you can write"
    (
        flock 9
        if [ ! -f "$BUILD/build.ninja" ]; then
            echo "jostle: building in $BUILD" >&2
            cmake -S "$ROOT" -B "$BUILD" -G Ninja -DCMAKE_C_COMPILER="$CLANG" >"$BUILD/build.log" 2>&1 || exit
            sed -n 's/^-- Jostle: /jostle: /p' "$BUILD/build.log" >&2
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
