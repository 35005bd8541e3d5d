package pki

import (
	"encoding/base64"
	"encoding/pem"
	"strings"
)

// Compact writes the certificates of a PEM file as one word, for a command line. It leaves out any key.
func Compact(text []byte) string {
	var parts []string
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			parts = append(parts, base64.RawURLEncoding.EncodeToString(block.Bytes))
		}
	}
	return strings.Join(parts, ".")
}

// Expand undoes Compact.
func Expand(word string) (text []byte, err error) {
	for part := range strings.SplitSeq(word, ".") {
		der, err := base64.RawURLEncoding.DecodeString(part)
		if err != nil {
			return nil, err
		}
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text, nil
}
