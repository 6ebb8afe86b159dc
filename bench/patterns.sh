# shellcheck shell=bash
# Runs until the first failure on the classic and the deep patterns, by strategy. A miss counts as the limit.

PATTERN_LIMIT=500

# pattern_rows SET STRATEGY PROGRAM THREADS: a row for each seed.
pattern_rows() {
    local seed only=()
    case $2 in
    default) ;;
    points | pct | walk) only=(--strategies "$2") ;;
    *) only=(--strategies "trace,$2") ;;
    esac
    for seed in $(seq "$SEEDS"); do
        search --faults schedule --jobs 1 --seed "$seed" --runs "$PATTERN_LIMIT" --no-shrink "${only[@]}" -- "$3" "$4" |
            jq -r --arg row "$1 $2 ${3##*/} $4" \
                "\"\(\$row) \(.findings[0].first_run // $PATTERN_LIMIT) \(.findings | length)\""
    done
}

bench_patterns() {
    local rows=$RESULTS/patterns.tsv program threads strategy
    for strategy in ${STRATEGIES:-default conflicts pairs points pos uniform reads-from pct walk}; do
        for program in "$BUILD"/patterns/* "$BUILD"/patterns/deep/*; do
            if [[ -d $program || $program == *-fixed ]]; then
                continue
            elif [[ $program == "$BUILD"/patterns/deep/* ]]; then
                pattern_rows deep "$strategy" "$program" 2
            else
                for threads in ${CROWDS:-2 10 100}; do
                    pattern_rows classic "$strategy" "$program" "$threads"
                done
            fi
        done
    done >"$rows"
    echo "Runs to the first failure (a miss counts as $PATTERN_LIMIT):"
    awk '{
        for (i = 0; i < 2; i++) {
            key = $2 " " (i ? "all" : $1)
            count[key]++; found[key] += $6 > 0; sum[key] += $5; logs[key] += log($5)
        }
    } END {
        for (key in count)
            printf "  %-20s mean %6.1f   geometric mean %6.1f   found %d of %d\n", key, sum[key] / count[key],
                exp(logs[key] / count[key]), found[key], count[key]
    }' "$rows" | sort
}
