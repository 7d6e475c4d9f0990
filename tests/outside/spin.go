// A static Go program: goroutines that work and one that sleeps, then a child process.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

//go:noinline
func crunch(rounds int) (sum uint64) {
	for i := 0; i < rounds; i++ {
		sum = sum*31 + uint64(i)
	}
	return
}

//go:noinline
func worker(done *sync.WaitGroup, out *uint64) {
	*out = crunch(150_000_000)
	done.Done()
}

func main() {
	var done sync.WaitGroup
	var sums [2]uint64
	for i := range sums {
		done.Add(1)
		go worker(&done, &sums[i])
	}
	done.Wait()
	time.Sleep(100 * time.Millisecond)
	fmt.Println("equal", sums[0] == sums[1])
	if len(os.Args) > 1 {
		if err := exec.Command(os.Args[1], os.Args[2:]...).Run(); err != nil {
			panic(err)
		}
	}
}
