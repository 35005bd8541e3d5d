package model

import (
	"crypto/rand"
	"encoding/hex"
)

// NewID returns a random identifier in UUID form.
func NewID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // documented never to fail
	return FormatID(b)
}

// FormatID writes sixteen bytes in UUID form.
func FormatID(b [16]byte) string {
	var s [36]byte
	hex.Encode(s[0:8], b[0:4])
	hex.Encode(s[9:13], b[4:6])
	hex.Encode(s[14:18], b[6:8])
	hex.Encode(s[19:23], b[8:10])
	hex.Encode(s[24:], b[10:])
	s[8], s[13], s[18], s[23] = '-', '-', '-', '-'
	return string(s[:])
}

// IsID reports whether s is in UUID form.
func IsID(s string) bool {
	if len(s) != 36 {
		return false
	}
	for i, c := range []byte(s) {
		dash := i == 8 || i == 13 || i == 18 || i == 23
		digit := '0' <= c && c <= '9' || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F'
		if dash && c != '-' || !dash && !digit {
			return false
		}
	}
	return true
}

// ShortID returns the eight characters of an identifier that tables show.
func ShortID(id string) string { return id[:min(8, len(id))] }

// Indexes says when a row was made and last changed. The store keeps both
// current for every row that embeds it.
type Indexes struct {
	CreateIndex uint64
	ModifyIndex uint64
}

// RowIndexes gives the store access to the embedded value.
func (i *Indexes) RowIndexes() *Indexes { return i }
