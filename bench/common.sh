# shellcheck shell=bash
# Shared by the parts of scripts/bench. Each part leaves its raw rows in $RESULTS.

# shellcheck source=scripts/lib/specimens.sh
source "$ROOT/scripts/lib/specimens.sh"
# shellcheck source=scripts/lib/conda.sh
source "$ROOT/scripts/lib/conda.sh"

JOSTLE=$BUILD/bin/jostle
CASES=$ROOT/targets/cases
RESULTS=$BUILD/bench
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
mkdir -p "$RESULTS"

# calculate EXPRESSION: to three significant digits, or whole.
calculate() {
    awk "BEGIN { value = $1; printf(value >= 1000 ? \"%.0f\n\" : \"%.3g\n\", value) }"
}

# timed COMMAND...: prints the seconds that it took, and keeps its exit status. Its output goes to $SCRATCH/log.
timed() {
    local began=$EPOCHREALTIME status=0
    { "$@" || status=$?; } >"$SCRATCH/log" 2>&1
    calculate "$EPOCHREALTIME - $began"
    return "$status"
}

# Both read one number a line.
median() {
    sort -g | awk '{ row[NR] = $1 } END { printf "%.3g\n", NR ? (row[int((NR + 1) / 2)] + row[int(NR / 2) + 1]) / 2 : 0 }'
}
geometric_mean() {
    awk '{ sum += log($1) } END { printf "%.3g\n", NR ? exp(sum / NR) : 0 }'
}

# search OPTION...: `jostle run`, with its JSON on stdout.
search() {
    "$JOSTLE" run --json --out "$SCRATCH/out" "$@" 2>"$SCRATCH/log" || [ $? -eq 1 ] || die "$(cat "$SCRATCH/log")"
}

# python_for CASE buggy|fixed: that side's interpreter, installed from conda-forge on first use.
python_for() {
    local specs
    mapfile -t specs < <(jq -r ".$2[]" "$CASES/$1/about.json")
    conda_environment "${specs[@]}"
    echo "$PREFIX/bin/python"
}

about() {
    jq -r "$2" "$CASES/$1/about.json"
}

# The names of the cases that need this lever, or of all; $ONLY narrows them.
cases_for() {
    local folder
    for folder in "$CASES"/*/; do
        folder=$(basename "$folder")
        if [[ $folder =~ ${ONLY:-.} && ($1 == all || $(about "$folder" .lever) == "$1") ]]; then
            echo "$folder"
        fi
    done
}

specimens() {
    tr -d ' ' <<<"$SPECIMEN_NAMES" | tr , '\n' | grep -E "${ONLY:-.}" || true
}
