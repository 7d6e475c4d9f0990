// Preemption by signal, growing stacks, faults, a child, and Go's own profiler.
package main

import (
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"sort"
)

var prologue = func() {}

func descend(depth int, pointer *int) int {
	if depth == 0 {
		return *pointer
	}
	return descend(depth-1, pointer) + 1
}

func work(seed int, results chan<- int) {
	runtime.LockOSThread()
	rows := make([]string, 30000)
	for i := range rows {
		rows[i] = fmt.Sprint(i * seed % 10007)
	}
	sort.Strings(rows)
	defer func() {
		if recover() != nil {
			results <- len(rows[999])
		}
	}()
	descend(10000, nil)
}

func main() {
	prologue()
	fmt.Println(pprof.StartCPUProfile(io.Discard))
	results, sum := make(chan int), 0
	for seed := 1; seed <= 30; seed++ {
		go work(seed, results)
	}
	for seed := 1; seed <= 30; seed++ {
		sum += <-results
	}
	pprof.StopCPUProfile()
	fmt.Println(sum, exec.Command("sh", "-c", "exit 3").Run())
	fmt.Println("done")
}
