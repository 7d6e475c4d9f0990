"""The stressors of stress-ng.

Left out are those that need privileges; that use the network, a device, or the kernel's files and
settings; that flush every disk; that make random or malformed system calls; and that cannot be
kept from exhausting what other processes share. So are inode-flags, which counts no work for an
ordinary user, and four that run only on Intel's CPUs.
"""

import re

from program import Program

SIGNALS = """
    alarm bad-altstack clock context hrtimers itimer kill longjmp nanosleep pidfd poll priv-instr
    rlimit rseq sigabrt sigchld sigfd sigfpe sigio signal signest sigpending sigpipe sigq sigrt
    sigsegv sigsuspend sigtrap sleep stack stackmmap timer timerfd usersyscall vdso
"""
PROCESSES = """
    affinity cap clone close daemon dup dynlib env eventfd exec exit-group fifo fork forkheavy futex
    get landlock loadavg membarrier mq msg mutex nice personality pipe pipeherd prctl pthread ptrace
    race-sched resched ring-pipe schedpolicy sem sem-sysv session spawn switch syncload
    sysinfo unshare vfork vforkmany wait yield zombie getrandom key
"""
MEMORY = """
    bigheap brk dev-shm fault madvise malloc memfd mincore mlock mmap mmapaddr mmapfixed
    mmapfork mmaphuge mmapmany mprotect mremap msync msyncmany munmap numa pagemove pageswap pkey
    remap rmap seal secretmem shm shm-sysv tlb-shootdown tmpfs vm vm-addr vm-rw vm-segv
    vm-splice
"""
FILES = """
    access aio aiol chdir chmod chown copy-file dentry dir dirdeep dirmany dnotify fallocate
    fcntl fiemap filename flock fpunch fsize fstat handle hdd inotify io-uring ioprio
    lease link locka lockf lockofd mknod open readahead rename revio seek sendfile splice symlink
    sync-file tee touch utime xattr
"""
COMPUTING = """
    atomic branch bsearch cache cacheline cpu crypt dekker far-branch flushcache fp fp-error
    funccall funcret goto hash heapsort hsearch icache jpeg judy l1cache list llc-affinity
    lockbus lsearch matrix matrix-3d mcontend memcpy memrate memthrash mergesort misaligned
    nop peterson prefetch qsort radixsort randlist regs rotate shellsort skiplist
    sparsematrix str stream tree tsearch vecfp vecmath vecshuf vecwide waitcpu wcs x86cpuid zlib
"""

# Each limit is an option --STRESSOR-LIMIT.
LIMITS = {
    "bytes 16m": """fallocate fiemap hdd memfd memrate mmap mremap msync readahead revio sync-file
                    vm vm-rw""",
    "bytes 128m": "copy-file",
    "bytes 1m": "shm shm-sysv",
    "max 32": "clone exec loadavg pthread sleep zombie",
    "max 2048": "malloc",
    "procs 16": "forkheavy",
    "allocs 16": "forkheavy",
    "dirs 256": "chdir dir",
    "mmaps 16": "mmaphuge",
    "size 16m": "seek",
    "size 20000": "judy radixsort tree",
    "l3-size 4m": "prefetch stream",
    "dir /usr/bin": "fstat",
    "method chunk64": "memthrash",  # some of its other methods crash by themselves
}
# These take all the memory or processes that they can get.
GREEDY = {
    "--data=500000000": "bigheap brk env",
    "--as=2000000000": "mmapfork",
    "--nproc=400": "vforkmany",
}
# On a busy machine, these may not finish a round of work in a second.
SLOW = "forkheavy", "memthrash", "sigio"


def verdicts(output: str) -> list[str]:
    """A worker that dies may be restarted, and then only the debug log tells."""
    trouble = r"(fail|error|warn): |on signal|killed|died|terminated|exit status|run completed"
    lines = [line for line in output.splitlines() if re.search(trouble, line)]
    worked = re.search(r"metrc: +\[\d+\] \S+ +[1-9]", output)
    return [*{re.sub(r"0x\w+|\d+", "N", line) for line in lines}, f"did work: {bool(worked)}"]


def stressor(name: str) -> Program:
    limits = [f"--{name}-{limit}" for limit, names in LIMITS.items() if name in names.split()]
    bounds = [bound for bound, names in GREEDY.items() if name in names.split()]
    command = [f"stress-ng --{name} 1", *limits]
    command += [f"--timeout {4 if name in SLOW else 1} --verbose --metrics-brief"]
    command += [] if name == "zombie" else ["--verify"]  # whose check races on a busy machine
    command += [] if name == "fiemap" else ["--temp-path ram"]  # which has no extents
    if name == "rseq":  # a thread can register only once
        command.insert(0, "env GLIBC_TUNABLES=glibc.pthread.rseq=0")
    return Program(
        f"stress-ng-{name}",
        " ".join(command),
        inside=" ".join(["prlimit --stack=8388608", *bounds]),
        works=r"metrc: +\[\d+\] \S+ +[1-9]",
        gist=verdicts,
        embed_in="workers",
        least_sampled=0,  # many do their work in processes that live for microseconds
        timeout_s=60,
    )


NAMES = (SIGNALS + PROCESSES + MEMORY + FILES + COMPUTING).split()
STRESSORS = [stressor(name) for name in NAMES]
