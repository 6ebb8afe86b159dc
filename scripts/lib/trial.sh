# shellcheck shell=bash
# The field trial's interpreters and cases. Needs setup.sh and real.sh.

TRIAL=$ROOT/targets/trial
# shellcheck disable=SC2034
REAL_CACHE=${REAL_CACHE%/*}/trial

# install_trial VERSION: sets PREFIX and PYTHON. A version that ends in t is free-threaded. With
# "-NAME" after it, the interpreter gets another set of packages.
install_trial() {
    local version=${1%%-*} pins=(pip)
    local release=${version%t}
    [ ! -f "$TRIAL/requirements-$1.txt" ] || mapfile -t pins <"$TRIAL/requirements-$1.txt"
    local abi=${release%.*}
    environment "$1" "python=$release=*_cp${abi/./}${version#"$release"}" -- --only-binary :all: "${pins[@]}"
}

# case_member CASE KEY...: prints one member of a case's case.json, a list with spaces between.
case_member() {
    python3 -c 'import functools, json, sys
value = functools.reduce(dict.get, sys.argv[2:], json.load(open(sys.argv[1] + "/case.json")))
print(" ".join(value) if isinstance(value, list) else value)' "$@"
}

# Reads the JSON of a replay.
failed_every_time() {
    python3 -c 'import json, sys
sys.exit(json.loads(sys.stdin.read() or "{}").get("replays") != {"failed": 10, "tried": 10})'
}

# case_of SIGNATURE: reads the JSON of a campaign, and prints the case with this signature if it always replayed.
case_of() {
    python3 -c 'import json, sys
for finding in json.loads(sys.stdin.read() or "{}").get("findings", []):
    if finding["signature"].startswith(sys.argv[1]) and finding["replays"] == {"failed": 10, "tried": 10}:
        print(finding["case"])' "$1"
}

# open_case NAME: installs what reports/trial/NAME needs, and sets CASE, WORKLOAD and PYTHON.
open_case() {
    CASE=$ROOT/reports/trial/$1
    [ -f "$CASE/case.json" ] || die "no case is named '$1'; the cases are the folders in reports/trial"
    local python
    python=$(case_member "$CASE" target python)
    python=${python#trial/}
    install_trial "${python%%/*}"
    # shellcheck disable=SC2034
    WORKLOAD=$ROOT/$(case_member "$CASE" target path)
}

# keep_case FOLDER NAME: copies a case to reports/trial/NAME, with its paths made relative.
keep_case() {
    local kept=$ROOT/reports/trial/$2
    [ -f "$1/case.json" ] || die "$1 is not a case; name a folder that a hunt wrote"
    mkdir -p "$kept"
    cp "$1/tape" "$kept/tape"
    [ ! -f "$1/script.py" ] || cp "$1/script.py" "$kept/"
    python3 - "$1/case.json" "$REAL_CACHE/" trial/ "$BUILD/" build/ "$ROOT/" '' "$ROOT" . >"$kept/case.json" <<'PYTHON'
import json, sys
text = json.dumps(json.load(open(sys.argv[1])), ensure_ascii=False, separators=(",", ":"))
for old, new in zip(sys.argv[2::2], sys.argv[3::2]):
    text = text.replace(old, new)
print(text)
PYTHON
}
