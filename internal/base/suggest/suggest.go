// Package suggest finds the name that a user probably meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"
)

// longest bounds the cost of comparing: no name that we know is longer.
const longest = 64

// Nearest returns the candidate closest to a mistyped word, or "" if none is close.
func Nearest(word string, candidates []string) string {
	if len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	best, bestDistance := "", max(1, min(3, (len(word)+1)/3))+1
	for _, candidate := range candidates {
		d := distance(word, strings.ToLower(candidate))
		if d < bestDistance || (d == bestDistance && best != "" && candidate < best) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Hint returns `; did you mean "x"?` to end a message with, or "" if no candidate is close.
func Hint(word string, candidates []string) string {
	nearest, longer := Nearest(word, candidates), completions(word, candidates)
	isSlip := nearest != "" && distance(strings.ToLower(word), strings.ToLower(nearest)) <= 1
	switch {
	case !isSlip && len(longer) == 2:
		return fmt.Sprintf("; did you mean %q or %q?", longer[0], longer[1])
	case !isSlip && len(longer) == 1:
		return fmt.Sprintf("; did you mean %q?", longer[0])
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// completions returns the candidates of which a word is the first part, as "capacity" is of "capacity_min".
func completions(word string, candidates []string) (found []string) {
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, word+"_") {
			found = append(found, candidate)
		}
	}
	slices.Sort(found)
	return found
}

// distance counts edits, with two swapped letters as one: that is the commonest slip.
func distance(a, b string) int {
	beforeLast, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			cost := 1
			if a[i-1] == b[j-1] {
				cost = 0
			}
			row[j] = min(last[j]+1, row[j-1]+1, last[j-1]+cost)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], beforeLast[j-2]+1)
			}
		}
		beforeLast, last, row = last, row, beforeLast
	}
	return last[len(b)]
}
