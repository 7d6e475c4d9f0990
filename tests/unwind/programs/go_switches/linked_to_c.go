// Makes a program dynamic, so that the agent can enter it.
package main

import "C"
