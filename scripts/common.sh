# shellcheck shell=bash
# Sourced by the other scripts: where caches live, and how to get tools.

if [[ -n ${ARBORA_TEST_DATA:-} ]]; then
    ARBORA_TEST_DATA=$(cd "$ARBORA_TEST_DATA" && pwd)
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Outside the clone, so that a fresh clone starts warm.
cache=${ARBORA_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/arbora-build}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache/target}

fail() {
    echo "error: $*" >&2
    exit 1
}

# apt_install PACKAGE...: installs Debian's packages.
apt_install() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    command -v apt-get >/dev/null || fail "install this system's counterpart of Debian's $*"
    command -v "${as_root[0]:-true}" >/dev/null || fail "as root, run: apt-get install $*"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need COMMAND PACKAGE...: installs Debian's packages unless COMMAND exists.
need() {
    command -v "$1" >/dev/null || apt_install "${@:2}"
}

# conda_tool COMMAND PACKAGE: puts conda-forge's PACKAGE on the PATH unless COMMAND exists. Fails without micromamba.
conda_tool() {
    PATH=$PATH:$cache/$2/bin
    command -v "$1" >/dev/null && return
    command -v micromamba >/dev/null && micromamba create --yes --quiet --prefix "$cache/$2" --channel conda-forge "$2"
}

has_recent_node() {
    printf 'v18.19\n%s\n' "$(node --version 2>/dev/null)" | sort --version-sort --check=quiet
}

# page_tools: installs what checks the studio's page. Building Arbora needs none of it.
page_tools() {
    need npm nodejs npm
    if ! has_recent_node; then
        command -v micromamba >/dev/null || fail "install Node.js 18.19 or later, or micromamba to fetch it"
        [[ -d $cache/nodejs ]] || micromamba create --yes --quiet --prefix "$cache/nodejs" --channel conda-forge nodejs=22
        PATH=$cache/nodejs/bin:$PATH
    fi
    npm ci --prefix client/studio --silent --prefer-offline --ignore-scripts
}

# python_tools NAME REQUIREMENTS: puts a virtual environment with these packages first on the PATH.
python_tools() {
    local home=$cache/$1
    if ! cmp -s "$2" "$home/requirements.txt"; then
        # Debian's Python comes without the part of `venv` that installs pip.
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
        python3 -m venv "$home"
        "$home/bin/pip" install --quiet --requirement "$2"
        cp "$2" "$home/requirements.txt"
    fi
    PATH=$home/bin:$PATH
}
