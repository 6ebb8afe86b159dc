# shellcheck shell=bash
# How the search grows with the size of the program.

SCALE=$ROOT/targets/scale

# plain_time PYTHON FILE COUNT
plain_time() {
    "$1" -B "$ROOT/bench/peers/plain_time.py" "$2" "$3"
}

# until_found PYTHON MEMBER VARIABLE=VALUE: the median over the seeds of one member of the late race's finding.
until_found() {
    local seed
    for seed in $(seq "$SEEDS"); do
        search --python "$1" --seed "$seed" --time "$LIMIT" --no-shrink --env "$3" "$SCALE/late_race.py:scenario" |
            jq ".findings[0].first_$2 // .$2 // .runs"
    done | median
}

bench_scale() {
    local python size least plain
    python=$("$ROOT/scripts/get-python" 3.13)
    least=$(until_found "$python" seconds WORK=0)
    echo "Units of work, seconds to the race, seconds of a plain run, and $least s plus five of those:"
    for size in 1 10 100 1000; do
        plain=$(WORK=$size plain_time "$python" "$SCALE/late_race.py" 2)
        echo "$size $(until_found "$python" seconds "WORK=$size") $(calculate "$plain") $(calculate "$least + 5 * $plain")"
    done | tee "$SCRATCH/work"
    least=$(until_found "$python" run THREADS=2)
    echo "Threads, runs to the race, and three times the runs among 2:"
    for size in 2 6 20 60 200; do
        echo "$size $(until_found "$python" run "THREADS=$size") $(calculate "3 * $least")"
    done | tee "$SCRATCH/threads"
    need gnuplot-nox=gnuplot
    (cd "$SCRATCH" && gnuplot "$ROOT/bench/scale.gnuplot") >"$RESULTS/scale.svg"
    echo "The plot is $RESULTS/scale.svg"
}

frameworks_python() {
    "$ROOT/scripts/get-python" 3.13 pytorch-cpu pyarrow numpy
}

bench_frameworks() {
    local python name plain forked rate
    python=$(frameworks_python)
    echo "Runs a second: Jostle with one job, a plain loop, a bare fork for each call, and Jostle's ratio to each"
    for name in torch_inference arrow_grouping; do
        plain=$(calculate "1 / $(plain_time "$python" "$SCALE/$name.py" 500)")
        forked=$("$python" -B -W ignore "$ROOT/bench/peers/fork_loop.py" "$SCALE/$name.py" 200)
        rate=$(search --python "$python" --seed 1 --jobs 1 --faults schedule --time "$LIMIT" "$SCALE/$name.py:scenario" | jq '.runs / .seconds')
        echo "$name $(calculate "$rate") $plain $forked $(calculate "$rate / $plain") $(calculate "$rate / $forked")"
    done
}

# The proportional set size of a process and its descendants, in MiB.
memory_of_tree() {
    local generation=$1 all=()
    while [ -n "$generation" ]; do
        IFS=, read -ra children <<<"$generation"
        all+=("${children[@]}")
        generation=$(pgrep -d, -P "$generation" || true)
    done
    for process in "${all[@]}"; do cat "/proc/$process/smaps_rollup" 2>/dev/null || true; done |
        awk '$1 == "Pss:" { sum += $2 } END { print int(sum / 1024) }'
}

# peak_memory COMMAND...: runs it with its output in $SCRATCH/output, and prints the most memory that it had.
peak_memory() {
    "$@" >"$SCRATCH/output" &
    while kill -0 $! 2>/dev/null; do
        memory_of_tree $!
        sleep 1
    done | sort -n | tail -1
}

bench_training() {
    local python plain plain_memory memory
    python=$(frameworks_python)
    export STEPS=${STEPS:-3200}
    plain_memory=$(peak_memory plain_time "$python" "$SCALE/torch_training.py" 1)
    plain=$(calculate "$(cat "$SCRATCH/output")")
    memory=$(peak_memory search --python "$python" --seed 1 --jobs 1 --faults schedule --time "$(calculate "6 * $plain")" \
        --no-shrink "$SCALE/torch_training.py:scenario")
    echo "A plain run takes $plain s and $plain_memory MiB. The search took at most $memory MiB in all."
    jq -r --argjson plain "$plain" '.findings[0] as $found | if $found then
        "Found in run \($found.first_run), after \($found.first_seconds / $plain) plain runs of time: \($found.message)"
        else "Not found in \(.runs) runs." end' "$SCRATCH/output"
}
