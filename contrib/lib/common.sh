# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the scripts in contrib/ and .ci/ share. Each sets $top to the top of the tree first.
: "${top:?}"

say() { printf '== %s\n' "$*"; }

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Prints the comment at the head of the calling script.
usage() { sed -n '3,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# need_packages PACKAGE...: installs those of Debian's packages that are missing.
need_packages() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian. Make sure that you have the equivalents of: $*"
        return
    fi
    for package; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Installing ${missing[*]}"
    if ((EUID)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o Acquire::Retries=3 -o DPkg::Lock::Timeout=120)
    "${apt[@]}" update || say "The package lists could not be refreshed; trying the old ones"
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
        die "cannot install ${missing[*]}"
}

# need_build_packages [PACKAGE...]: installs what any build needs, and these.
need_build_packages() {
    need_packages gcc g++ make autoconf automake libtool libucx-dev ucx-utils libibverbs-dev \
        ibverbs-providers ibverbs-utils "$@"
}

# quietly LOG COMMAND...: shows the command's output only if it fails.
quietly() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    die "$* failed; all its output is in $log"
}

# configure_in DIR [ARGUMENT...]: configures a build folder, unless it has these arguments already.
configure_in() {
    local dir=$1
    shift
    mkdir -p "$dir"
    [[ -x $top/configure ]] || quietly "$dir/autogen.log" "$top/autogen.sh"
    [[ -e $dir/Makefile && $(cat "$dir/configure.arguments" 2>/dev/null) == "$*" ]] && return
    [[ ! -e $dir/Makefile ]] || quietly "$dir/clean.log" make -C "$dir" clean
    (cd "$dir" && quietly "$PWD/configure.log" "$top/configure" "$@") || exit
    echo "$*" >"$dir/configure.arguments"
}

# make_in DIR TARGET...
make_in() { quietly "$1/make.log" make -j"$(nproc)" -C "$@"; }

# conda_prefix NAME PROGRAM PACKAGE...: prints the folder NAME, which holds these packages of
# conda-forge. They are installed unless PROGRAM is there.
conda_prefix() {
    local prefix=${RCX_UCX_DIR:-$top/build-ucx}/$1 program=$2
    shift 2
    if [[ ! -x $prefix/bin/$program ]]; then
        command -v micromamba >/dev/null || die "micromamba is needed to install $*"
        mkdir -p "${prefix%/*}"
        quietly "$prefix.log" micromamba create -y -p "$prefix" -c conda-forge "$@"
    fi
    echo "$prefix"
}

# conda_ucx VERSION: installs conda-forge's UCX with its rdma-core, and prints where.
# The newest comes with Open MPI 5. The two oldest use the system's rdma-core, since the one that
# conda-forge pairs with 1.14 is too old for rcx.
conda_ucx() {
    local prefix packages=("ucx=$1" rdma-core)
    [[ $1 != 1.22 ]] || packages+=(openmpi=5)
    prefix=$(conda_prefix "$1" ucx_info "${packages[@]}") || exit
    if [[ $1 == 1.1[34] && -e $prefix/lib/libibverbs.so ]]; then
        quietly "$prefix.log" micromamba remove -y -p "$prefix" --force rdma-core
    fi
    echo "$prefix"
}
