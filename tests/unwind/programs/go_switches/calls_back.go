// Go calls C, which calls Go, which calls C; and a thread of C's calls Go.
package main

// void outer_c(void);
// void inner_c(void);
// void start_c_thread(void);
import "C"
import (
	"syscall"
	"time"
)

//go:noinline
func spin() {
	for start := time.Now(); time.Since(start) < 150*time.Millisecond; {
	}
}

//go:noinline
func sleep() {
	for left := (syscall.Timespec{Nsec: 1e8}); syscall.Nanosleep(&left, &left) != nil; {
	}
}

//export middleGo
func middleGo() {
	spin()
	C.inner_c()
	sleep()
}

//export threadGo
func threadGo() { spin() }

func main() {
	C.outer_c()
	C.start_c_thread()
}
