// Go's own profiler runs too, so its signal and ours often come from the same tick.
package main

/*
#include "host.h"

static double now_ms(void) { return thread_cpu_ms(); }
static void claim(double ms) { spent("main.main;main.work", ms); }
*/
import "C"

import (
	"io"
	"runtime"
	"runtime/pprof"
)

//go:noinline
func work() (sum int) {
	for i := 0; i < 5000000; i++ {
		sum += i ^ sum
	}
	return
}

func main() {
	runtime.LockOSThread()
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		panic(err)
	}
	start := C.now_ms()
	for C.now_ms()-start < 300 {
		work()
	}
	C.claim(C.now_ms() - start)
	C.save_profile()
	C.finish()
}
