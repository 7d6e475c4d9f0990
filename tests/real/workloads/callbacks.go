// Built with busy.go: C threads, with and without an alternate stack, call into Go.
package main

// void call_from_threads(void);
import "C"

//export churn
func churn(seed C.int) {
	results := make(chan int)
	go work(int(seed), results)
	<-results
}

func init() {
	prologue = func() { C.call_from_threads() }
}
