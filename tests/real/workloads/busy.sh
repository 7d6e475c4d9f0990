#!/bin/sh
# Pipelines, jobs, traps, and children that die of signals.
trap 'echo signal' USR1
i=0
while [ $i -lt 50000 ]; do i=$((i + 1)); done
for seed in 3 5 7; do
    seq 1 "$seed" 300000 | sort -r | cksum >"sum$seed" &
done
wait
cat sum3 sum5 sum7
kill -USR1 $$
for name in TERM SEGV TRAP PROF; do
    { sh -c "kill -$name \$\$"; } 2>/dev/null
    echo "$name $?"
done
yes | head -n 1
# Signals 32 and 33 are libc's own, and whether they are ignored depends on how the test was started.
grep -E '^Sig(Blk|Ign)' /proc/self/status | while read -r name mask; do
    printf '%s %x\n' "$name" $((0x$mask & ~0x180000000))
done
echo 'done'
