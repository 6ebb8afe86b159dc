# shellcheck shell=bash
# What follows a find, for each real case and specimen: how small its tape gets, what its story names, what --match
# gains, and what verify says.

# What a reporter would paste: the output, and the failing thread's frames as gdb prints them.
as_reported() {
    jq -r '.output, (select(.kind != "exception") |
        "Program received signal \(if .kind == "deadlock" then "SIGINT" elif .kind == "abort" or .kind == "fatal-error" then "SIGABRT" else "SIGSEGV" end).",
        (.threads[] | select(.failed) | .native | to_entries[] |
            "#\(.key)  0x0000555555554000 in \(.value.function // "??") () from \(.value.module)"))' "$1"
}

# subject NAME buggy|fixed: sets WORKLOAD, WHERE (the options that name that side's binaries) and LEVERS.
subject() {
    if [ -d "$CASES/$1" ]; then
        WORKLOAD=$CASES/$1/workload.py
        WHERE=(--python "$(python_for "$1" "$2")")
        LEVERS=(--faults "$(about "$1" .lever)")
        return
    fi
    describe_specimen "$1"
    [ "$2" = buggy ] || DEFINES+=(-DFIXED)
    build_extension "$1-$2" python3 none "$MODULE" "${DEFINES[@]}" "${SOURCES[@]}"
    WHERE=(--python python3 --env "PYTHONPATH=$EXTENSION_FOLDER")
    LEVERS=(--focus "$MODULE")
}

search_subject() {
    search "${WHERE[@]}" "${LEVERS[@]}" --time "$LIMIT" "$@" "$WORKLOAD:scenario"
}

# runs_to_signature CASE_FOLDER OPTION...: the geometric mean over seeds that did not find the case itself.
runs_to_signature() {
    local signature seed
    signature=$(jq -r .signature "$1/case.json")
    shift
    for seed in $(seq 2 "$((SEEDS + 1))"); do
        search_subject --seed "$seed" --no-shrink "$@" |
            jq --arg wanted "$signature" '(.findings | map(select(.matches // (.signature == $wanted)))[0].first_run) // .runs'
    done | geometric_mean
}

verdict() {
    subject "$1" "$2"
    { "$JOSTLE" verify --json --runs 150 --out "$SCRATCH/out" "${WHERE[@]}" "$SCRATCH/$1" 2>/dev/null || true; } | jq -r .verdict
}

explain_subject() {
    local name=$1 case_folder=$SCRATCH/$1 found unaimed aimed
    subject "$name" buggy
    rm -rf "$SCRATCH/out"
    found=$(search_subject --seed 1)
    [ "$(jq '.findings | length' <<<"$found")" -gt 0 ] || die "$name was not found in $LIMIT seconds"
    cp -r "$(jq -r '.findings[0].case' <<<"$found")" "$case_folder"
    as_reported "$case_folder/case.json" >"$SCRATCH/report"
    unaimed=$(runs_to_signature "$case_folder" --until "$(jq -r .signature "$case_folder/case.json")")
    aimed=$(runs_to_signature "$case_folder" --match "$SCRATCH/report")
    jq -r --arg name "$name" --arg unaimed "$unaimed" --arg aimed "$aimed" --argjson found "$found" \
        --arg buggy "$(verdict "$name" buggy)" --arg fixed "$(verdict "$name" fixed)" \
        '[$name, (.choices | length), ($found.seconds - .first_seconds), .replays.failed, $unaimed, $aimed, $buggy, $fixed,
          ([.story[] | ((.native // .python).function // empty), (.text | capture("inside (?<name>.*)[)]$").name)] | join(" "))] | @tsv' "$case_folder/case.json"
}

bench_explain() {
    local name rows=$RESULTS/explain.tsv
    for name in $(cases_for all) $(specimens); do
        explain_subject "$name"
    done | tee "$rows"
    echo "Columns: case, choices, seconds to shrink and confirm, replays of 10, runs unaimed, runs with --match," \
        "verdict on the bug and on its fix, functions in the story."
    echo "Median seconds: $(cut -f3 "$rows" | median)." \
        "Runs with --match over runs without (geometric mean): $(awk -F'\t' '{ print $6 / $5 }' "$rows" | geometric_mean)"
}
