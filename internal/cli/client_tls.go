package cli

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/nomad/api"

	"caravan/internal/base/textfile"
)

// newClient reads the certificates' files itself, since the library takes them only as clean UTF-8.
func newClient(config api.Config) (_ *api.Client, err error) {
	given := config.TLSConfig
	read := api.TLSConfig{CACertPEM: given.CACertPEM, TLSServerName: given.TLSServerName, Insecure: given.Insecure}
	switch {
	case given.CACert != "":
		read.CACertPEM, err = readCertificates(given.CACert)
	case given.CAPath != "":
		read.CACertPEM, err = readCertificatesIn(given.CAPath)
	}
	if err != nil {
		return nil, fmt.Errorf("read the CA: %w", err)
	}
	if (given.ClientCert == "") != (given.ClientKey == "") {
		return nil, errors.New("give both a client certificate and its key, or neither")
	}
	if given.ClientCert != "" {
		var noKey error
		read.ClientCertPEM, err = readCertificates(given.ClientCert)
		read.ClientKeyPEM, noKey = textfile.Read(given.ClientKey)
		if err := errors.Join(err, noKey); err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
	}
	config.TLSConfig, config.SecretID = &read, textfile.Token(config.SecretID)
	return api.NewClient(&config)
}

func readCertificates(path string) ([]byte, error) {
	text, err := textfile.Read(path)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(text) {
		err = fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return text, err
}

// readCertificatesIn joins the files of a folder and those below it.
func readCertificatesIn(dir string) (all []byte, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := readCertificates(path)
		all = append(append(all, text...), '\n')
		return err
	})
	if err == nil && len(all) == 0 { // else the system's would be trusted
		err = fmt.Errorf("%s holds no file", dir)
	}
	return all, err
}
