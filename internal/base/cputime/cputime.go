// Package cputime measures the processor time of a process or a thread from outside it.
//
// A limit on that time holds however busy the machine is, where one on the wall clock would end innocent work.
package cputime
