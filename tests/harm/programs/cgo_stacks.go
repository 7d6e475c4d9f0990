// C code in a Go program sets alternate signal stacks, on Go's threads and on one of its own.
// Go aborts if a handler of its own runs anywhere but on the stack that it knows.
package main

/*
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

void calledBack(void);

static void replace_stack(void)
{
	enum { BYTES = 512 * 1024 };
	stack_t stack = { .ss_sp = malloc(BYTES), .ss_size = BYTES };

	if (sigaltstack(&stack, NULL) != 0)
		abort();
}

static void *call_back(void *unused)
{
	calledBack();
	replace_stack();
	calledBack();
	return unused;
}

static void call_back_from_new_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, call_back, NULL) != 0 || pthread_join(thread, NULL) != 0)
		abort();
}
*/
import "C"

import (
	"fmt"
	"runtime"
	"syscall"
)

func cpuMs() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_THREAD, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

// Go handles SIGURG, with which it preempts goroutines.
//
//go:noinline
func hot() {
	for end := cpuMs() + 25; cpuMs() < end; {
		for i := 0; i < 100000; i++ {
		}
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//export calledBack
func calledBack() {
	hot()
}

func replaceAndWork(done chan bool) {
	runtime.LockOSThread()
	C.replace_stack()
	hot()
	done <- true
}

func main() {
	done := make(chan bool, 2)
	replaceAndWork(done)
	go replaceAndWork(done)
	<-done
	<-done
	C.call_back_from_new_thread()
	fmt.Println("done")
}
