# shellcheck shell=bash
# Time to each real thread bug, beside the peers. A row is: case, tool, seed, seconds (or - for a miss).

TOOLS=(jostle plain gated parallel frontrun)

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
        command=(PYTHONPATH="$packages" WORKLOAD="$workload" "$python" -m pytest -qx -p no:cacheprovider -c /dev/null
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
    search --python "$3" --faults schedule --seed "$2" --time "$LIMIT" "$ROOT/targets/cases/$1/workload.py:scenario" |
        jq -r '.findings | map(select(.replays.failed == 10))[0].replayed_seconds // empty'
}

measure_cases() {
    local name python tool seed seconds
    for name in $(cases_for schedule); do
        python=$(python_for "$name" buggy)
        for tool in "${TOOLS[@]}"; do
            for seed in $(seq "$SEEDS"); do
                if [ "$tool" = jostle ]; then
                    seconds=$(time_jostle "$name" "$seed" "$python")
                else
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

summarize_cases() {
    local name tool seconds
    printf '%-28s' "Median seconds"
    printf '%10s' "${TOOLS[@]}"
    for name in $(cases_for schedule); do
        printf '\n%-28s' "$name"
        for tool in "${TOOLS[@]}"; do
            seconds=$(median_time "$name" "$tool")
            printf '%10s' "$([ "$(calculate "($seconds > $LIMIT)")" = 1 ] && echo - || echo "$seconds")"
        done
    done
    for seconds in 10 60; do
        [ "$seconds" -le "$LIMIT" ] || continue
        printf '\n%-28s' "Found in $seconds s (mean)"
        for tool in "${TOOLS[@]}"; do
            awk -v tool="$tool" -v limit="$seconds" '$2 == tool { found += $4 != "-" && $4 <= limit; seeds = $3 > seeds ? $3 : seeds }
                END { printf "%10.1f", found / seeds }' "$RESULTS/cases.tsv"
        done
    done
    printf '\nOn free-threaded cases that gated stress finds, Jostle takes a median of %s times as long.\n' "$(
        for name in $(cases_for schedule); do
            seconds=$(median_time "$name" gated)
            if [[ $(about "$name" '.buggy[0]') == *t && $(calculate "($seconds <= $LIMIT)") == 1 ]]; then
                calculate "$(median_time "$name" jostle) / $seconds"
            fi
        done | median
    )"
}

plot_cases() {
    local tool
    need gnuplot-nox=gnuplot
    for tool in "${TOOLS[@]}"; do
        awk -v tool="$tool" '$2 == tool && $4 != "-" { print $4 }' "$RESULTS/cases.tsv" | sort -g |
            awk -v seeds="$SEEDS" -v limit="$LIMIT" 'BEGIN { print 0.01, 0 } { print $1, ++found / seeds } END { print limit, found / seeds }' >"$SCRATCH/$tool"
    done
    (cd "$SCRATCH" && gnuplot -e "limit = $LIMIT; bugs = $(cases_for schedule | wc -l)" "$ROOT/bench/cases.gnuplot") >"$RESULTS/bugs-found.svg"
    echo "The plot is $RESULTS/bugs-found.svg"
}

bench_cases() {
    measure_cases >"$RESULTS/cases.tsv"
    summarize_cases
    plot_cases
}

# What a reporter would paste: the output, and the failing thread's frames as gdb prints them.
as_reported() {
    jq -r '.output, (select(.kind != "exception") |
        "Program received signal \(if .kind == "deadlock" then "SIGINT" elif .kind == "abort" or .kind == "fatal-error" then "SIGABRT" else "SIGSEGV" end).",
        (.threads[] | select(.failed) | .native | to_entries[] |
            "#\(.key)  0x0000555555554000 in \(.value.function // "??") () from \(.value.module)"))' "$1"
}

# For every real case: how small its tape gets, what its story names, what --match gains, and what verify says.
bench_explain() {
    local name lever python workload found case_folder unaimed aimed verdicts side
    for name in $(cases_for all); do
        lever=$(about "$name" .lever) python=$(python_for "$name" buggy) workload=$ROOT/targets/cases/$name/workload.py
        local common=(--python "$python" --faults "$lever" --time "$LIMIT")
        found=$(search "${common[@]}" --seed 1 "$workload:scenario")
        case_folder=$(jq -r '.findings[0].case // empty' <<<"$found")
        [ -n "$case_folder" ] || { echo "$name: not found" && continue; }
        cp -r "$case_folder" "$SCRATCH/$name"
        case_folder=$SCRATCH/$name
        as_reported "$case_folder/case.json" >"$SCRATCH/report"
        # With another seed, since the first found this very crash first by definition.
        unaimed=$(search "${common[@]}" --seed 2 --no-shrink --until "$(jq -r .signature "$case_folder/case.json")" "$workload:scenario" |
            jq --slurpfile wanted "$case_folder/case.json" '.findings | map(select(.signature == $wanted[0].signature))[0].first_run')
        aimed=$(search "${common[@]}" --seed 2 --no-shrink --match "$SCRATCH/report" "$workload:scenario" |
            jq '.findings | map(select(.matches))[0].first_run')
        verdicts=()
        for side in buggy fixed; do
            verdicts+=("$({ "$JOSTLE" verify --json --runs 150 --out "$SCRATCH/out" --python "$(python_for "$name" $side)" "$case_folder" 2>/dev/null || true; } | jq -r .verdict)")
        done
        jq -r --arg name "$name" --arg unaimed "$unaimed" --arg aimed "$aimed" --arg verdicts "${verdicts[*]}" --argjson found "$found" \
            '[$name, (.choices | length), ($found.seconds - .first_seconds), $unaimed, $aimed, $verdicts,
              ([.story[] | (.native // .python).function // empty] | join(" "))] | @tsv' "$case_folder/case.json"
    done | tee "$RESULTS/explain.tsv"
    echo "Columns: case, choices, seconds to shrink and confirm, runs unaimed, runs with --match, verdicts, functions in the story."
    echo "Median seconds: $(cut -f3 "$RESULTS/explain.tsv" | median)." \
        "Runs with --match over runs without (geometric mean): $(awk -F'\t' '$4 + 0 && $5 + 0 { print $5 / $4 }' "$RESULTS/explain.tsv" | geometric_mean)"
}
