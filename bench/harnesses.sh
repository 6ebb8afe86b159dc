# shellcheck shell=bash
# Runs and processor seconds to each specimen's bug from an empty corpus: with Jostle's mutator and feedback,
# with libFuzzer's own on the same program, and with Atheris on the same operations.

# shellcheck source=scripts/lib/harnesses.sh
source "$ROOT/scripts/lib/harnesses.sh"

# atheris_for HARNESS: sets ATHERIS to the command.
atheris_for() {
    local venv=$BUILD/atheris folder module defines=() sources
    case $1 in
    gc-tracking) folder=heap_race module=sampling_heap ;;
    finalizer) folder=engine module=dependency_engine defines=(-DFIXED_OPERATOR) ;;
    engine-callbacks) folder=engine module=dependency_engine defines=(-DFIXED_HANDLE) ;;
    signal-sampling) folder=signal_unwind module=stack_sampler ;;
    graph-teardown) folder=deep_teardown module=autograd ;;
    esac
    if ! have "$venv/lib/*/site-packages/atheris"; then
        { python3 -m venv "$venv" && "$venv/bin/pip" install -q atheris==3.0.0; } >&2 || die "could not install Atheris"
    fi
    mapfile -t sources < <(find "$ROOT/targets/$folder" -name '*.[cS]')
    mkdir -p "$SCRATCH/$1"
    clang-19 -shared -fPIC -O2 -g -fno-omit-frame-pointer -fsanitize=address,fuzzer-no-link -Qunused-arguments \
        -D_GNU_SOURCE "${defines[@]}" -I "$ROOT/include" "${sources[@]}" -o "$SCRATCH/$1/$module.so" \
        -isystem "$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
    ATHERIS=(env "LD_PRELOAD=$(echo "$venv"/lib/*/site-packages/asan_with_fuzzer.so)" "PYTHONPATH=$SCRATCH/$1"
        PYTHONMALLOC=malloc "$venv/bin/python" "$ROOT/bench/peers/atheris_target.py" "$1")
}

# hunt COMMAND...: prints "FOUND RUNS SECONDS" for one seed's search.
hunt() {
    local TIMEFORMAT='%U + %S' seconds
    rm -f "$SCRATCH/crash"
    seconds=$({ time ASAN_OPTIONS=symbolize=0:detect_leaks=0 "$@" "-max_total_time=$LIMIT" "-runs=${RUNS:--1}" \
        -print_final_stats=1 "-exact_artifact_path=$SCRATCH/crash" -report_slow_units=9999 >"$SCRATCH/log" 2>&1 || true; } 2>&1)
    grep -aq '^stat::' "$SCRATCH/log" || die "$* did not run: $(tail "$SCRATCH/log")"
    echo "$([ -f "$SCRATCH/crash" ] && echo 1 || echo 0)" \
        "$(grep -aoP '(executed_units: +|new process after )\K\d+' "$SCRATCH/log" | awk '{ sum += $1 } END { print sum }')" \
        "$(calculate "$seconds")"
}

bench_harnesses() {
    local name tool seed command rows
    echo "| harness | search | found | median runs | median processor seconds |"
    echo "|---|---|---|---|---|"
    for name in allocator gc-tracking finalizer engine-callbacks signal-sampling graph-teardown; do
        [[ $name =~ ${ONLY:-} ]] || continue
        build_harnesses "$name-address"
        for tool in ${TOOLS:-jostle stock atheris}; do
            command=("$BUILD/lib/jostle/harnesses/$name-address") rows=$RESULTS/harness-$name-$tool
            case $tool:$name in
            # A program with a mutator of its own has length control off unless it is asked for.
            stock:*) command+=(--mutator=stock -len_control=100) ;;
            atheris:allocator) continue ;; # Python cannot call that heap. gc-tracking has the same bug.
            atheris:*) atheris_for "$name" && command=("${ATHERIS[@]}") ;;
            esac
            for seed in $(seq "$SEEDS"); do
                hunt "${command[@]}" "-seed=$seed"
            done >"$rows"
            echo "| $name | $tool | $(grep -c '^1' "$rows" || true)/$SEEDS | $(calculate "$(cut -d' ' -f2 "$rows" | median)")" \
                "| $(cut -d' ' -f3 "$rows" | median) |"
        done
    done
}
