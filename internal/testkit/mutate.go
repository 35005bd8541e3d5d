package testkit

import (
	"bytes"
	"math/rand/v2"
	"slices"
)

// Mutants returns damaged copies of an HCL or JSON file, the same ones on every run.
// Fuzz tests add them as seeds, which gives "go test" a short run of its own.
func Mutants(text []byte, count int) [][]byte {
	random := rand.New(rand.NewPCG(uint64(len(text)), 1))
	values := []string{`null`, `-1`, `0`, `1e400`, `99999999999999999999`, `""`, `"${"`, `"-1s"`, `true`, `[]`, `[null]`, `[[1]]`, `{}`, `[{}]`, `{ a = null }`, `var.x`, `<<E`}
	marks := []string{`{`, `}`, `"`, `[`, `]`, `=`, `,`, "\n", `\`, `${`, `%{`, `#`, `/*`, ` "x" `, "\x00", "\xff"}
	mutants := make([][]byte, count)
	for i := range mutants {
		lines := bytes.SplitAfter(text, []byte("\n"))
		for range 1 + random.IntN(2) {
			at := random.IntN(len(lines))
			line := lines[at]
			switch cut := bytes.IndexAny(line, "=:"); random.IntN(6) {
			case 0:
				lines[at] = nil
			case 1:
				lines = slices.Insert(lines, random.IntN(len(lines)), line)
			case 2:
				cut = random.IntN(len(line) + 1)
				lines[at] = slices.Concat(line[:cut], []byte(marks[random.IntN(len(marks))]), line[cut:])
			default:
				if cut >= 0 {
					lines[at] = slices.Concat(line[:cut+1], []byte(values[random.IntN(len(values))]), line[len(bytes.TrimRight(line, ",\n")):])
				}
			}
		}
		mutants[i] = bytes.Join(lines, nil)
	}
	return mutants
}
