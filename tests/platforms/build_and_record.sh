#!/bin/sh
# Does what a new user does, in a bare system where it is root: builds, installs and records.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 777 "$work"

make install BUILD="/build$PWD" PREFIX="$work" CMAKE_FLAGS=-DSTACKBEAT_WERROR=ON \
    >"$work/log" 2>&1 || { tail -n 40 "$work/log" && exit 1; }

compile() {
    cc -O2 -g -D_GNU_SOURCE -Itests/support -pthread "$@"
}

# Half of the target's 480 ms are in heavy(), under split() and main(). Two frames there are
# inlined, and show only if this system's libdw reads the debug information.
expect_stacks() {
    setpriv --reuid=65534 --regid=65534 --clear-groups \
        "$work/bin/stackbeat" record -o "$work/profile.folded" "$@" split >"$work/log" 2>&1 ||
        { cat "$work/log" && exit 1; }
    share=$(awk '{ all += $NF } /(^|;)_start;.*;main;run_scenario;split;heavy;burn_ms[; ]/ { heavy += $NF }
        END { print int(100 * heavy / all) }' "$work/profile.folded")
    echo "record $*: heavy has $share%" | sed "s|$work/||"
    [ $((share >= 35 && share <= 65)) = 1 ] || { cat "$work/log" && exit 1; }
}

compile -o "$work/dynamic" tests/outside/target.c
compile -o "$work/static" tests/outside/target.c -static
expect_stacks -- "$work/dynamic"
expect_stacks -- "$work/static"
