# Installs what the steps need, once, outside the checkout.

export TAPLINE_TOOLS=${TAPLINE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tapline-ci}
export TAPLINE_SHARED=${TAPLINE_SHARED:-$(realpath ../shared)}

# need_npm NAME PACKAGE@VERSION...: installs into $TAPLINE_TOOLS/NAME.
need_npm() {
    local prefix=$TAPLINE_TOOLS/$1
    shift
    [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]] && return
    mkdir -p "$prefix"
    npm install --prefix "$prefix" --no-audit --no-fund --loglevel=error "$@"
    echo "$*" >"$prefix/.installed"
}

# need_pip NAME PIP_ARGUMENT...: installs into the virtual environment $TAPLINE_TOOLS/NAME.
need_pip() {
    local prefix=$TAPLINE_TOOLS/$1
    shift
    [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]] && return
    python3 -m venv "$prefix"
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "$@"
    echo "$*" >"$prefix/.installed"
}

# need_apt COMMAND PACKAGE: installs PACKAGE unless COMMAND is on PATH.
need_apt() {
    command -v "$1" >/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$2" >/dev/null
}
