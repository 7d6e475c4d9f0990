#!/bin/sh
# Runs one fuzzer: run.sh PATH/NAME_fuzz
#
# By default the run is short, seeded and starts afresh. With FUZZ_SECONDS set it is random and
# keeps its corpus. Beside NAME_fuzz.c, these are used if they exist:
#   NAME_seeds/     first inputs
#   NAME_seeds.py   writes first inputs into the folder named by its argument
#   NAME.dict       a libFuzzer dictionary
set -eu

fuzzer=$1
here=$(dirname "$0")
stem=$here/$(basename "$fuzzer" _fuzz)

if [ -n "${FUZZ_SECONDS:-}" ]; then
    corpus=$fuzzer.corpus
    set -- -max_total_time="$FUZZ_SECONDS"
else
    corpus=$(mktemp -d)
    trap 'rm -rf "$corpus"' EXIT
    set -- -max_total_time=3 -seed=1
fi
mkdir -p "$corpus"
if [ -d "${stem}_seeds" ]; then cp "${stem}_seeds"/* "$corpus"; fi
if [ -f "${stem}_seeds.py" ]; then PYTHONPATH=$here/.. python3 -B "${stem}_seeds.py" "$corpus"; fi
if [ -f "$stem.dict" ]; then set -- "$@" -dict="$stem.dict"; fi

"$fuzzer" "$@" -timeout=20 -verbosity=0 -print_final_stats=1 -artifact_prefix="$fuzzer." "$corpus"
