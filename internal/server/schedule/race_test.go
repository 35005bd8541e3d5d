//go:build race

package schedule_test

// slowdown is about what the race detector costs.
const slowdown = 15
