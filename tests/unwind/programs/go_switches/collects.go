// Allocates, grows stacks and reads the clock, so that much of its time is on the system stack.
// Its arguments are the seconds to run and, optionally, a file for Go's own profile.
package main

import (
	"os"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"
)

type node struct{ left, right *node }

var kept [8]*node

//go:noinline
func build(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{build(depth - 1), build(depth - 1)}
}

//go:noinline
func allocate(slot int) { kept[slot] = build(15) }

//go:noinline
func grow(depth int) int {
	var locals [32]int
	if depth == 0 {
		return 0
	}
	locals[depth%32] = grow(depth - 1)
	return locals[depth%7]
}

//go:noinline
func readClock() {
	for i := 0; i < 5000; i++ {
		time.Now()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	if len(os.Args) > 2 {
		file, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	var group sync.WaitGroup
	for start := time.Now(); time.Since(start).Seconds() < seconds; group.Wait() {
		for slot := range kept {
			group.Add(1)
			go func(slot int) {
				defer group.Done()
				grow(100)
				allocate(slot)
				readClock()
			}(slot)
		}
	}
}
