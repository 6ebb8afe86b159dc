# shellcheck shell=bash
# Seconds to each specimen's crash with no lever named, until it has also replayed in a new process.

bench_specimens() {
    local name seed rows
    echo "| specimen | found and replayed 10 of 10 times | median seconds | most |"
    echo "|---|---|---|---|"
    for name in $(specimens); do
        rows=$RESULTS/specimen-$name
        for seed in $(seq "$SEEDS"); do
            { "$ROOT/scripts/reproduce" "$name" --json --seed "$seed" --time "$LIMIT" --no-shrink --out "$SCRATCH/out" \
                2>"$SCRATCH/log" || [ $? -eq 1 ] || die "$(cat "$SCRATCH/log")"; } |
                jq '.findings[-1] | select(.replays.failed == 10).replayed_seconds'
        done >"$rows"
        echo "| $name | $(wc -l <"$rows") of $SEEDS | $(median <"$rows") | $(sort -g "$rows" | tail -1 | median) |"
    done
}

# The first finding of each seed on the released packages: its seconds, choices, blame and signature.
bench_real() {
    local name seed case
    for name in $(specimens); do
        for seed in $(seq "$SEEDS"); do
            rm -rf "$SCRATCH/out"
            { "$ROOT/scripts/reproduce" "$name" --real --json --seed "$seed" --time "$LIMIT" --out "$SCRATCH/out" \
                2>"$SCRATCH/log" || [ $? -eq 1 ] || die "$(cat "$SCRATCH/log")"; } >"$SCRATCH/result"
            case=$(jq -r '.findings[0].case // empty' "$SCRATCH/result")
            if [ -z "$case" ]; then
                echo "$name $seed -"
                continue
            fi
            jq -r --arg row "$name $seed" --slurpfile case "$case/case.json" '.findings[0] |
                "\($row) \(.replayed_seconds) \($case[0].choices | length) \(.blame.module) \(.signature)"' "$SCRATCH/result"
        done
    done | tee "$RESULTS/real"
}
