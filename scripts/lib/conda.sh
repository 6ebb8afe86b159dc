# shellcheck shell=bash
# Packages from conda-forge. Needs setup.sh.

# conda_environment SPEC...: sets PREFIX to an environment that has them, which it makes on first use.
conda_environment() {
    local specs cache=${CASE_ENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/jostle-cases}
    mapfile -t specs < <(printf '%s\n' "$@" | LC_ALL=C sort)
    PREFIX=$cache/$(printf %s "${specs[*]}" | sha256sum | cut -c1-12)
    [ ! -f "$PREFIX/.ready" ] || return 0
    have micromamba || die "missing: micromamba, which installs packages from conda-forge"
    mkdir -p "$cache" || die "cannot make $cache; set XDG_CACHE_HOME to a folder that you can write"
    (
        flock 9
        [ ! -f "$PREFIX/.ready" ] || exit 0
        echo "jostle: installing ${specs[*]} in $PREFIX" >&2
        rm -rf "$PREFIX"
        micromamba create -q -y -p "$PREFIX" -c conda-forge "${specs[@]}" >&2 && echo "${specs[*]}" >"$PREFIX/.ready"
    ) 9>"$PREFIX.lock" || die "could not install from conda-forge: ${specs[*]}"
}
