# shellcheck shell=bash
# Time to each real thread bug, beside the peers. A row is: case, tool, seed, seconds (or - for a miss).

read -ra CASE_TOOLS <<<"${TOOLS:-jostle plain gated parallel frontrun}"

# packages_for PYTHON PACKAGE...: a folder that holds them for that interpreter. Fails if they do not install.
packages_for() {
    local python=$1 folder
    shift
    folder=$RESULTS/packages/$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))')-${1%%=*}
    [ -d "$folder" ] || "$python" -m pip install -q --only-binary :all: --target "$folder" "$@" >/dev/null 2>&1 || mkdir -p "$folder"
    echo "$folder"
    [ -n "$(ls "$folder")" ]
}

# A peer has found the bug if it ends early and badly. It gets the case's own poisoning, which Jostle arranges itself.
time_peer() {
    local name=$1 tool=$2 seed=$3 python=$4 workload=$ROOT/targets/cases/$1/workload.py settings packages command
    mapfile -t settings < <(about "$name" '.env | to_entries[] | "\(.key)=\(.value)"')
    case $tool in
    plain | gated) command=("$python" "$ROOT/bench/peers/loop.py" "$workload" "$tool" "$LIMIT") ;;
    parallel)
        packages=$(packages_for "$python" pytest-run-parallel==0.10.0) || return 0
        # Its tests can all pass before the time is up, so it starts again until one fails.
        command=(PYTHONPATH="$packages" WORKLOAD="$workload" sh -c 'while :; do "$@" || exit; done' sh
            "$python" -m pytest -qx -p no:cacheprovider -c /dev/null
            -o faulthandler_timeout=3 -o faulthandler_exit_on_timeout=true
            --parallel-threads="$(nproc)" --iterations=25 "$ROOT/bench/peers/parallel.py")
        ;;
    frontrun)
        packages=$(packages_for "$python" frontrun==0.7.0) || return 0
        command=(PYTHONPATH="$packages" FRONTRUN_ACTIVE=1 "$python" "$ROOT/bench/peers/explore.py" "$workload" "$LIMIT" "$seed")
        ;;
    esac
    local seconds status=0
    seconds=$(timed timeout -s KILL "$LIMIT" env TMPDIR="$SCRATCH" PYTHONDONTWRITEBYTECODE=1 "${settings[@]}" "${command[@]}") || status=$?
    cp "$SCRATCH/log" "$RESULTS/$name-$tool.log"
    ! grep -qE '^(Import|ModuleNotFound)Error' "$SCRATCH/log" || die "$tool did not start; see $RESULTS/$name-$tool.log"
    [ "$status" -eq 0 ] || [ "$status" -eq 137 ] || echo "$seconds"
}

# Until the first replay in a new process has failed too.
time_jostle() {
    search --python "$3" --faults schedule --seed "$2" --time "$LIMIT" --no-shrink "$ROOT/targets/cases/$1/workload.py:scenario" |
        jq -r '.findings | map(select(.replays.failed == 10))[0].replayed_seconds // empty'
}

# A peer gets no new seed on a case once it has spent $PATIENCE seconds there, since its misses cost hours.
measure_cases() {
    local name python tool seed seconds began
    for name in $(cases_for schedule); do
        python=$(python_for "$name" buggy)
        for tool in "${CASE_TOOLS[@]}"; do
            began=$SECONDS
            for seed in $(seq "$SEEDS"); do
                if [ "$tool" = jostle ]; then
                    seconds=$(time_jostle "$name" "$seed" "$python")
                else
                    ((SECONDS - began < ${PATIENCE:-SEEDS * LIMIT})) || break
                    seconds=$(time_peer "$name" "$tool" "$seed" "$python")
                fi
                echo "$name $tool $seed ${seconds:--}"
            done
        done
    done
}

# median_time CASE TOOL: a miss counts as 9999.
median_time() {
    awk -v name="$1" -v tool="$2" '$1 == name && $2 == tool { print $4 == "-" ? 9999 : $4 }' "$RESULTS/cases.tsv" | median
}

# finds_of TOOL: "SECONDS SHARE" for each find, earliest first. The shares of a case's tries add up to one.
finds_of() {
    awk -v tool="$1" '$2 != tool { next } NR == FNR { tries[$1]++; next } $4 != "-" { print $4, 1 / tries[$1] }' \
        "$RESULTS/cases.tsv" "$RESULTS/cases.tsv" | sort -g
}

summarize_cases() {
    local name tool seconds
    printf '%-28s' "Median seconds"
    printf '%10s' "${CASE_TOOLS[@]}"
    for name in $(cases_for schedule); do
        printf '\n%-28s' "$name"
        for tool in "${CASE_TOOLS[@]}"; do
            seconds=$(median_time "$name" "$tool")
            printf '%10s' "$([ "$(calculate "($seconds > $LIMIT)")" = 1 ] && echo - || echo "$seconds")"
        done
    done
    for seconds in 10 60; do
        [ "$seconds" -le "$LIMIT" ] || continue
        printf '\n%-28s' "Found in $seconds s (mean)"
        for tool in "${CASE_TOOLS[@]}"; do
            finds_of "$tool" | awk -v limit="$seconds" '$1 <= limit { found += $2 } END { printf "%10.1f", found }'
        done
    done
    printf '\nOn the free-threaded cases Jostle takes a median of %s times as long as gated stress, whose misses count as the limit.\n' "$(
        for name in $(cases_for schedule); do
            seconds=$(median_time "$name" gated)
            if [[ $(about "$name" '.buggy[0]') == *t ]]; then
                calculate "$(median_time "$name" jostle) / ($seconds < $LIMIT ? $seconds : $LIMIT)"
            fi
        done | median
    )"
}

plot_cases() {
    local tool
    need gnuplot-nox=gnuplot
    for tool in "${CASE_TOOLS[@]}"; do
        finds_of "$tool" |
            awk -v limit="$LIMIT" 'BEGIN { print 0.01, 0 } { print $1, found += $2 } END { print limit, found + 0 }' >"$SCRATCH/$tool"
    done
    (cd "$SCRATCH" && gnuplot -e "limit = $LIMIT; bugs = $(cases_for schedule | wc -l)" "$ROOT/bench/cases.gnuplot") >"$RESULTS/bugs-found.svg"
    echo "The plot is $RESULTS/bugs-found.svg"
}

bench_cases() {
    measure_cases >"$RESULTS/cases.tsv"
    summarize_cases
    plot_cases
}
