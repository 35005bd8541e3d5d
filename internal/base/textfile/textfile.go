// Package textfile turns the bytes that people save into text. Every file of theirs that is not data comes through here.
package textfile

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns bytes as UTF-8 with no byte order mark. They are UTF-8 unless such a mark says UTF-16.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Read returns a file's text.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the file as UTF-8", path, err)
	}
	return text, nil
}

// Token returns a secret without what its file put around it, as "$(cat FILE)" brings that along.
func Token(given string) string {
	text, _ := Decode([]byte(given)) // what is no text is refused as a token
	return strings.TrimSpace(string(text))
}

// KeyPair reads a certificate and its key, both in PEM.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, err := Read(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := Read(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}
