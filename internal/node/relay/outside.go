//go:build linux

package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"caravan/internal/base/textfile"
	"caravan/internal/model"
)

// Socket is where a listener is a Unix socket. Its Listen is a place below the Folder, which tasks write to.
type Socket struct {
	Folder string
	Mode   fs.FileMode
}

// stream is a connection of TCP, or on a Unix socket.
type stream interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// listen follows no link out of the folder.
func (s *Socket) listen(place string) (net.Listener, error) {
	root, err := os.OpenRoot(s.Folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(place), 0o755); err != nil {
		return nil, err
	}
	parent, err := root.OpenFile(path.Dir(place), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	_ = root.Remove(place) // of the last relay
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", parent.Fd(), path.Base(place))})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // its name is valid only now
	if err := root.Chmod(place, s.Mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Outside says how a terminating gateway reaches the instances of its listener's service that are not in the mesh.
type Outside struct {
	// CA turns TLS on. Each of these files is the node's if its path is absolute, and else below the Folder.
	CA, Cert, Key, SNI string `json:",omitempty"`
	Folder             string
}

// maxPEM has room for all the authorities that a system trusts.
const maxPEM = 4 << 20

func (o *Outside) read(name string) ([]byte, error) {
	folder := o.Folder
	if path.IsAbs(name) {
		resolved, err := filepath.EvalSymlinks(name)
		if err != nil {
			return nil, err
		}
		folder, name = filepath.Split(resolved)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a file", name))
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPEM))
	if err != nil {
		return nil, err
	}
	return textfile.Decode(data)
}

// tlsFor reads the files for each connection, so that a renewed one is used at once.
func (o *Outside) tlsFor(host string) (*tls.Config, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: cmp.Or(o.SNI, host)}
	authorities, err := o.read(o.CA)
	if err != nil || !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, cmp.Or(err, fmt.Errorf("its ca_file %s holds no certificate", o.CA))
	}
	if o.Cert == "" {
		return config, nil
	}
	cert, noCert := o.read(o.Cert)
	key, noKey := o.read(o.Key)
	pair, err := tls.X509KeyPair(cert, key)
	config.Certificates = []tls.Certificate{pair}
	return config, cmp.Or(noCert, noKey, err)
}

// dialOutside tries the instances of a service that is not in the mesh. The second connection is nil without TLS.
func (w *workload) dialOutside(spec *Listener) (conn *net.TCPConn, secure *tls.Conn, err error) {
	all := w.relay.table.Load().outside[spec.Service]
	err = errors.New("the catalog has no healthy instance of it outside the mesh")
	for i, first := 0, w.nextTurn(spec.Service); i < min(len(all), maxTries); i++ {
		instance := all[(first+i)%len(all)]
		conn, secure, err = w.dialInstance(spec.Outside, instance)
		if err == nil {
			break
		}
		err = fmt.Errorf("%s port %d: %w", instance.Address, instance.Port, cause(err))
	}
	return conn, secure, err
}

func (w *workload) dialInstance(o *Outside, instance *model.DirectoryInstance) (conn *net.TCPConn, secure *tls.Conn, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", instance.Address)
	for _, address := range addresses {
		conn, err = w.ns.dial(netip.AddrPortFrom(address, uint16(instance.Port)).String())
		if err == nil {
			break
		}
	}
	if err != nil || o.CA == "" {
		return conn, nil, err
	}
	config, err := o.tlsFor(instance.Address)
	if err == nil {
		secure = tls.Client(conn, config)
		err = secure.HandshakeContext(ctx)
	}
	if err != nil {
		conn.Close()
	}
	return conn, secure, err
}

// dialService connects to what stands behind an inbound listener. Its error is a Trouble's Reason.
func (w *workload) dialService(spec *Listener) (conn *net.TCPConn, secure *tls.Conn, err error) {
	if spec.Outside != nil {
		conn, secure, err = w.dialOutside(spec)
		if err != nil {
			return nil, nil, fmt.Errorf("the gateway cannot pass them on (%w)", err)
		}
		return conn, secure, nil
	}
	conn, err = w.ns.dial(spec.Target)
	if err != nil {
		return nil, nil, fmt.Errorf("the service does not take them at %s, inside its allocation (%w)", spec.Target, cause(err))
	}
	return conn, nil, nil
}
