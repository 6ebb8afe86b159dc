# shellcheck shell=bash
# Schedules until the first failure on the classic patterns, by strategy. A miss counts as the limit.

bench_patterns() {
    local rows=$RESULTS/patterns.tsv limit=500 program threads strategy seed only
    for program in "$BUILD"/patterns/*; do
        [[ $program != *-fixed ]] || continue
        for threads in 2 10 100; do
            for strategy in default pct walk; do
                only=()
                [ "$strategy" = default ] || only=(--strategies "$strategy")
                for seed in $(seq "$SEEDS"); do
                    search --faults schedule --jobs 1 --seed "$seed" --runs "$limit" --no-shrink "${only[@]}" -- \
                        "$program" "$threads" | jq -r --arg row "${program##*/} $threads $strategy" \
                        "\"\(\$row) \(.findings[0].first_run // $limit) \(.findings | length)\""
                done
            done
        done
    done >"$rows"
    echo "Schedules to the first failure (geometric mean; a miss counts as $limit):"
    for strategy in default pct walk; do
        printf '  %-8s %6s   found %s; with 100 threads at most %s\n' "$strategy" \
            "$(awk -v s="$strategy" '$3 == s { print $4 }' "$rows" | geometric_mean)" \
            "$(awk -v s="$strategy" '$3 == s { found += $5 > 0; all++ } END { print found " of " all }' "$rows")" \
            "$(awk -v s="$strategy" '$3 == s && $2 == 100 { print $4 }' "$rows" | sort -n | tail -1)"
    done
}
