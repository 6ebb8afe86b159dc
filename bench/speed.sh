# shellcheck shell=bash
# The cost of a run, each figure beside its peer. Rounds alternate, and the median of each is shown.

rate() {
    search --seed 1 "$@" "$ROOT/bench/workload.py:scenario" | jq '.runs / .seconds'
}

shell_loop() {
    for _ in $(seq "$2"); do "$1" "$ROOT/bench/workload.py"; done
}

bench_speed() {
    local python rows=$RESULTS/speed.tsv runs=${RUNS:-1000} idle=(--strategies "points,pct,walk")
    python=$(python3 -c 'import sys; print(sys.executable)')
    local common=(--python "$python" --runs "$runs" --jobs 1)
    for _ in $(seq "${ROUNDS:-3}"); do
        echo "fork $("$python" "$ROOT/bench/peers/fork_loop.py" "$ROOT/bench/workload.py" "$runs")"
        echo "shell $(calculate "20 / $(timed shell_loop "$python" 20)")"
        echo "one $(rate "${common[@]}" --faults schedule)"
        echo "two $(rate "${common[@]}" --faults schedule --jobs 2)"
        # The same tapes twice: with only the scheduler, and with every lever armed and none firing.
        echo "unarmed $(rate "${common[@]}" "${idle[@]}" --faults schedule)"
        echo "armed $(rate "${common[@]}" "${idle[@]}" --faults all)"
    done >"$rows"
    local -A of
    for name in fork shell one two unarmed armed; do
        of[$name]=$(awk -v name="$name" '$1 == name { print $2 }' "$rows" | median)
    done
    echo "Runs a second, $("$python" -V):"
    echo "  jostle run --jobs 1      ${of[one]}"
    echo "  fork-call-exit loop      ${of[fork]}   Jostle: $(calculate "${of[one]} / ${of[fork]}") times that"
    echo "  shell loop               ${of[shell]}   Jostle: $(calculate "${of[one]} / ${of[shell]}") times that"
    echo "  two jobs                 ${of[two]}   $(calculate "${of[two]} / ${of[one]}") times one job"
    echo "  every lever armed        ${of[armed]}   $(calculate "${of[armed]} / ${of[unarmed]}") times schedule alone"
}

# One tape in many new processes, while every processor is kept busy.
bench_determinism() {
    local case_folder loads=() times=${TIMES:-1000}
    case_folder=$("$ROOT/scripts/reproduce" heap-race --json --seed 1 --no-shrink --out "$SCRATCH/out" 2>/dev/null |
        jq -r '.findings[-1].case' || true)
    for _ in $(seq "$(nproc)"); do
        while :; do :; done &
        loads+=($!)
    done
    { "$JOSTLE" replay --json --times "$times" "$case_folder" 2>/dev/null || true; } |
        jq -r '"Of \(.replays.tried) replays under load, \(.same_course) made the same choices and \(.replays.failed) failed alike."'
    kill "${loads[@]}"
}
