// Go's runtime has tiny stacks and handlers of its own, and makes its system calls itself.
package main

/*
#include "host.h"

FRAME static void called_from_go(void) { spent("called_from_go;hot", hot(150)); }
*/
import "C"

import (
	"os/exec"
	"sync"
	"time"
)

func grow(depth int) int {
	if depth == 0 {
		return len(make([]byte, 1<<16+depth))
	}
	return grow(depth-1) + 1
}

func main() {
	var group sync.WaitGroup
	for start := time.Now(); time.Since(start) < 150*time.Millisecond; group.Wait() {
		for i := 0; i < 20; i++ {
			group.Add(1)
			go func() {
				defer group.Done()
				grow(500)
			}()
		}
	}
	if err := exec.Command("true").Run(); err != nil {
		panic(err)
	}
	C.called_from_go()
	C.save_profile()
	C.finish()
}
