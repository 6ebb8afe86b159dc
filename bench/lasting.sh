# shellcheck shell=bash
# Whether findings last and travel, for each real case and specimen. Needs explain.sh.

MOST_RUNS=5000

# make_project NAME FOLDER buggy|fixed [COMPILER_FLAG...]: lays a subject out as a user's checkout would be, and sets
# WHERE and LEVERS.
make_project() {
    local name=$1 project=$2 side=$3
    shift 3
    mkdir -p "$project"
    if [ -d "$CASES/$name" ]; then
        subject "$name" "$side"
    else
        describe_specimen "$name"
        [ "$side" = buggy ] || DEFINES+=(-DFIXED)
        build_extension "$name-$side" python3 none "$MODULE" "$@" "${DEFINES[@]}" "${SOURCES[@]}"
        cp "$EXTENSION_FOLDER/$MODULE.so" "$project"
        WHERE=(--python python3)
        LEVERS=(--focus "$MODULE")
    fi
    [ -f "$project/workload.py" ] || cp "$WORKLOAD" "$project/workload.py"
}

# search_project FOLDER OPTION...: `jostle run` there, with its JSON on stdout.
search_project() {
    (cd "$1" && search "${WHERE[@]}" "${LEVERS[@]}" --jobs 1 "${@:2}" workload.py:scenario)
}

# first_case FOLDER: finds the project's bug, and prints its case's path from there. Prints nothing for a miss.
first_case() {
    search_project "$1" --seed 1 --runs $MOST_RUNS --out cases | jq -r '.findings[0].case // empty'
}

# Moves every line, and has the import and the scenario do more before they reach the bug.
edit_workload() {
    sed -i -e 's/^def scenario(.*:$/&\n    _words = [word.upper() * 40 for word in GREETING.split()]/' \
        -e '0,/^\(def\|class\) /s//import json\n\nGREETING = json.dumps({"hello": [1, 2, 3]})\n\n\n&/' "$1"
    grep -q '_words = ' "$1" || die "could not edit $1"
}

# replayed CASE: how many of ten replays failed, from an empty environment and another folder; or "stale".
replayed() {
    { (cd / && env -i "$JOSTLE" replay --json --times 10 "$1") 2>>"$RESULTS/replays.log" || true; } |
        jq -rs '.[0] | if . == null then "refused" elif .stale then "stale" else .replays.failed end'
}

bench_replays() {
    local name found moved level rows=$RESULTS/replays.tsv
    : >"$RESULTS/replays.log"
    for name in $(cases_for all) $(specimens); do
        make_project "$name" "$SCRATCH/$name" buggy -O1
        found=$(first_case "$SCRATCH/$name")
        [ -n "$found" ] || die "$name was not found in $MOST_RUNS runs"
        moved=$RESULTS/replays/$name
        rm -rf "$moved" && mkdir -p "$RESULTS/replays" && mv "$SCRATCH/$name" "$moved"
        edit_workload "$moved/workload.py"
        printf '%s\tedited\t%s\n' "$name" "$(replayed "$moved/$found")"
        [ ! -d "$CASES/$name" ] || continue
        for level in -O0 -O2; do
            make_project "$name" "$moved" buggy $level
            printf '%s\t%s\t%s\n' "$name" $level "$(replayed "$moved/$found")"
        done
    done | tee "$rows"
    awk -F'\t' '{ all[$1]; if ($3 != 10) lost[$1]; if ($3 != 10 && $3 != "stale") silent[$1] }
        END { printf "%d of %d replay 10 of 10 times after every change; %d of the rest do not say that they are stale\n",
            length(all) - length(lost), length(all), length(silent) }' "$rows"
}

# count_bugs FOLDER...: the findings that a report of these output folders shows.
count_bugs() {
    "$JOSTLE" report --format sarif "$@" | jq '.runs[0].results | length'
}

# Each seed gets RUNS more runs than the first needs to find the bug.
bench_grouping() {
    local name seed counts runs rows=$RESULTS/grouping.tsv kept=$RESULTS/grouping
    rm -rf "$kept"
    for name in $(cases_for all) $(specimens); do
        make_project "$name" "$kept/$name" buggy
        runs=$(search_project "$kept/$name" --seed 1 --runs $MOST_RUNS --no-shrink | jq ".runs + ${RUNS:-200}")
        counts=$(for seed in $(seq "$SEEDS"); do
            search_project "$kept/$name" --seed "$seed" --runs "$runs" --keep-going --out "seed-$seed" |
                jq '.findings | length'
        done | xargs)
        printf '%s\t%s\t%s\t%s\n' "$name" "$counts" "$(count_bugs "$kept/$name")" "$runs"
    done | tee "$rows"
    echo "Columns: case, findings of each seed, findings in a report of all seeds, runs of each seed."
    awk -F'\t' -v together="$(count_bugs "$kept")" '$3 { found++; apart += $3; each += $2 !~ /[2-9]|1[0-9]/; all += $3 == 1 }
        END { printf "Of %d bugs, %d have at most one finding with each seed, and %d have one over all seeds.\n", found, each, all
              printf "A report of all cases merges %d findings of different cases.\n", apart - together }' "$rows"
}

# The script gets LIMIT seconds on the bug, and PATIENCE on its fix.
bench_exports() {
    local name project found buggy fixed rows=$RESULTS/exports.tsv
    for name in $(cases_for all) $(specimens); do
        project=$RESULTS/exports/$name
        rm -rf "$project"
        make_project "$name" "$project" buggy
        found=$(first_case "$project")
        [ -n "$found" ] || die "$name was not found in $MOST_RUNS runs"
        "$JOSTLE" export "$project/$found" -o "$project/crash.py" --tries 0 >/dev/null 2>&1
        buggy=$(cd "$project" && timed "${WHERE[1]}" crash.py --seconds "$LIMIT") && buggy=-
        grep -q '^FAILED' "$SCRATCH/log" || buggy=-
        cp "$SCRATCH/log" "$project/buggy.log"
        make_project "$name" "$project" fixed
        fixed=passed
        (cd "$project" && "${WHERE[1]}" crash.py --seconds "${PATIENCE:-$LIMIT}") >"$project/fixed.log" 2>&1 || fixed=failed
        printf '%s\t%s\t%s\n' "$name" "$buggy" $fixed
    done | tee "$rows"
    echo "Columns: case, seconds until its script failed, and the script on the fixed release."
    awk -F'\t' '{ failed += $2 != "-"; alarms += $3 != "passed" }
        END { printf "%d of %d scripts failed on the bug, and %d on its fix.\n", failed, NR, alarms }' "$rows"
}
