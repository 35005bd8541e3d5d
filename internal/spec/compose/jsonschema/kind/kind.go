// Package kind has the kinds of error that compose-go tells apart.
package kind

import (
	"math/big"

	"golang.org/x/text/message"
)

// Text is a fault in words, which follow the name of the value.
type Text string

// LocalizedString returns the words.
func (t Text) LocalizedString(*message.Printer) string { return string(t) }

// Type is a value of none of the wanted types.
type Type struct {
	Text
	Want []string
}

// Minimum is a number that is too small.
type Minimum struct {
	Text
	Want *big.Rat
}

// Maximum is a number that is too large.
type Maximum Minimum

// AdditionalProperties is a key that its mapping does not have.
type AdditionalProperties struct{ Text }
