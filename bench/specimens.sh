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
