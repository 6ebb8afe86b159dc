# shellcheck shell=bash
# The released packages that had the five crashes. Needs setup.sh and specimens.sh.
#
# Each install_real_NAME FIXED sets PYTHON, MODULE and WORKLOAD, and may set TARGET_ENVIRONMENT.
# shellcheck disable=SC2034

REAL_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/jostle/real

# environment NAME CONDA_PACKAGE... -- PIP_ARGUMENT...: makes the environment once, and sets PREFIX and PYTHON.
environment() {
    local name=$1 recipe="${*:2}" conda_packages=()
    shift
    while [ "$1" != -- ]; do
        conda_packages+=("$1")
        shift
    done
    shift
    PREFIX=$REAL_CACHE/$name
    PYTHON=$PREFIX/bin/python
    mkdir -p "$REAL_CACHE" || die "cannot make $REAL_CACHE; set XDG_CACHE_HOME to a folder that you can write"
    (
        flock 9
        [ "$(cat "$PREFIX/recipe" 2>/dev/null)" != "$recipe" ] || exit 0
        have micromamba || die "missing: micromamba, which installs the old Python that $name needs"
        echo "jostle: installing $name in $PREFIX" >&2
        rm -rf "$PREFIX"
        micromamba create -q -y -p "$PREFIX" -c conda-forge pip "${conda_packages[@]}" >&2 ||
            die "could not install from conda-forge: ${conda_packages[*]}"
        "$PYTHON" -m pip install -q --disable-pip-version-check "$@" >&2 || die "could not install with pip: $*"
        echo "$recipe" >"$PREFIX/recipe"
    ) 9>"$PREFIX.lock" || exit 2
}

install_real_heap_race() {
    local version=0.9.13
    if $1; then version=0.9.14; fi
    # Only the heap is used. Scalene's own launcher would preload it into a child process.
    environment "scalene-$version" python=3.6 -- --no-deps "scalene==$version"
    TARGET_ENVIRONMENT=("LD_PRELOAD=$PREFIX/lib/python3.6/site-packages/scalene/libscalene.so" PYTHONMALLOC=malloc)
    MODULE=scalene WORKLOAD=$ROOT/targets/real/scalene_heap.py
}

install_real_signal_unwind() {
    local version=1.2.1 specimen=$ROOT/targets/signal_unwind
    if $1; then version=1.3.1; fi
    need gcc=gcc
    # The wheel would bring its own libunwind. A cached build would be linked to the other environment's.
    # Its headers define variables, which compilers since 2020 reject by default.
    CFLAGS=-fcommon environment "vmprof-libunwind-$version" python=3.6 "libunwind=$version" -- \
        --no-cache-dir --no-binary vmprof vmprof==0.4.12
    # The code that was interrupted in the report is cuDNN's. The specimen's Vector stands in for it.
    build_extension vmprof-subject "$PYTHON" none stack_sampler "$specimen"/*.c "$ROOT/targets/real/dot_kernel.S"
    MODULE=stack_sampler WORKLOAD=$ROOT/targets/real/vmprof_unwind.py
}

install_real_finalized_handle() {
    if $1; then die "no stable release of MXNet has the fix; the specimen has a fixed twin"; fi
    environment mxnet-1.9.1 python=3.9 -- mxnet==1.9.1 'numpy<1.24'
    TARGET_ENVIRONMENT=(MXNET_ENABLE_CYTHON=0 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1)
    MODULE=mxnet WORKLOAD=$ROOT/targets/real/mxnet_handle.py
}

install_real_recycled_operator() {
    local version=0.9.5
    if $1; then version=0.10.0; fi
    environment "mxnet-$version" python=3.6 -- "mxnet==$version" numpy==1.13.3
    TARGET_ENVIRONMENT=(MXNET_CPU_WORKER_NTHREADS=2 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1)
    MODULE=mxnet WORKLOAD=$ROOT/targets/real/mxnet_operator.py
}

install_real_deep_teardown() {
    if $1; then die "no release of PyTorch is known to have the fix; the specimen has a fixed twin"; fi
    # Releases before 1.0, which had the reported form of the bug, are no longer offered.
    need 'python3-torch=/usr/lib/python3/dist-packages/torch/__init__.py'
    PYTHON=/usr/bin/python3
    TARGET_ENVIRONMENT=(OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1)
    MODULE=torch WORKLOAD=$ROOT/targets/real/torch_teardown.py
}
