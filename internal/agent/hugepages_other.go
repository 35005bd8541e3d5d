//go:build !linux

package agent

type hugePages struct{}

func (*hugePages) request()  {}
func (*hugePages) withdraw() {}
