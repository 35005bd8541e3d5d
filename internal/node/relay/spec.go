//go:build linux

// Package relay is the one process on a node that answers its tasks' DNS and carries their mesh traffic.
//
// All that it does is written in files, which the agent changes and then asks
// it to read again. So it runs on while the agent or the servers are away, and
// a new one needs nobody to tell it what to do. A binary that imports this
// package becomes the relay when it is started under the name "caravan-relay".
package relay

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"caravan/internal/model"
	"caravan/internal/node/resource/network"
)

// The kinds of file in the relay's folder, which are named KIND.NAME.
const (
	kindDirectory  = "directory"
	kindResolver   = "resolver"
	kindCredential = "credential"
	kindWorkload   = "workload"
	kindNeighbour  = "neighbour"
	kindForwards   = "forwards"
)

const formatVersion = 1

// stored is the content of every file.
type stored[T any] struct {
	Version int
	Value   *T
}

// read returns nil for a file that is missing, or that a power cut left torn.
func read[T any](dir, file string) (*T, error) {
	data, _ := os.ReadFile(filepath.Join(dir, file))
	var content stored[T]
	err := json.Unmarshal(data, &content)
	if content.Version > formatVersion {
		return nil, fmt.Errorf("%s has format %d, and this Caravan knows only %d: run the newer version",
			filepath.Join(dir, file), content.Version, formatVersion)
	}
	if err != nil {
		return nil, nil
	}
	return content.Value, nil
}

// Routes is what the relay knows of the cluster.
type Routes struct {
	model.Directory
	// ConsulDNS is the host and port of a real Consul's DNS server, if one is used.
	ConsulDNS string `json:",omitempty"`
}

// Resolver is an address at which DNS is answered.
type Resolver struct {
	Namespace string // a network namespace's path; empty is the host's
	Listen    string
	// Team is the namespace of the jobs that ask here. On the bridge it is empty, as each link has its own.
	Team string `json:",omitempty"`
	// Member and Internal are as in nameserver.Asker.
	Member   string `json:",omitempty"`
	Internal bool   `json:",omitempty"`
}

// Forwards are the ports of one network namespace that the relay carries.
type Forwards struct {
	Namespace string // its path
	Ports     []network.Forward
}

// Credential is a service's certificate and key.
type Credential struct {
	Service model.MeshName
	model.MeshCertificate
	Key             []byte // PKCS #8
	Issued, Expires time.Time
}

func credentialFile(service model.MeshName) string {
	sum := sha256.Sum256([]byte(service.Namespace + "/" + service.Name))
	return kindCredential + "." + hex.EncodeToString(sum[:16])
}

// Workload is one allocation's place in the mesh. Its addresses are inside its network namespace.
type Workload struct {
	AllocID   string
	Namespace string // as in Resolver
	Listeners []Listener
}

// What a listener does with a connection.
const (
	Inbound     = "inbound"     // takes it from the mesh to Target
	Outbound    = "outbound"    // takes it to Destination through the mesh
	Transparent = "transparent" // likewise, to the service whose virtual address was dialled
	Exposed     = "exposed"     // passes plain HTTP requests for some paths on
)

// Listener is one port.
type Listener struct {
	Kind    string
	Listen  string
	Service model.MeshName // whose certificate is shown

	Target      string         `json:",omitempty"`
	Destination model.MeshName `json:",omitzero"`
	Datacenter  string         `json:",omitempty"`
	Paths       []ExposedPath  `json:",omitempty"`
	// MaxConnections is not obeyed by the first release's relay. Zero is no limit.
	MaxConnections uint32 `json:",omitempty"`
	// Gateway is not obeyed by it either.
	Gateway *Gateway `json:",omitempty"`
	// Socket makes an outbound one a Unix socket, and Outside an inbound one a terminating gateway's.
	Socket  *Socket  `json:",omitempty"`
	Outside *Outside `json:",omitempty"`
}

// ExposedPath is an HTTP path that is reached without the mesh.
type ExposedPath struct {
	Path, Target string
	HTTP2        bool
}

// Edge is one end of the traffic between two services.
type Edge struct {
	Source, Destination model.MeshName
	Inbound             bool // counted at the destination
}

// Traffic is what has crossed an edge since the relay started. Sent is towards the destination.
type Traffic struct {
	Edge
	Connections, Open, Refusals, DialErrors, SentBytes, ReceivedBytes int64
}

// Trouble is why an allocation's latest connection on an edge failed.
type Trouble struct {
	Edge
	AllocID string
	Refused bool   // by an intention
	Reason  string // otherwise
	at      time.Time
}

// NoInstance is the Reason of a connection whose destination had none.
const NoInstance = "it has no healthy instance"

// AtLimit is the Reason of a connection that was one too many.
const AtLimit = "the gateway has its max_connections open"

// Status is how the relay stands.
type Status struct {
	Build   string
	Traffic []Traffic
	// Forwarded counts the open TCP connections to forwarded ports.
	Forwarded int64 `json:",omitempty"`
}

// request asks the relay to read a file again, or with none, for its status.
type request struct {
	File     string
	Troubles bool  // in place of the status
	Door     *Door `json:",omitempty"` // likewise
	Called   bool  `json:",omitempty"` // likewise
}

type response struct {
	Abilities int              `json:",omitempty"`
	Failure   string           `json:",omitempty"`
	InUse     bool             `json:",omitempty"` // the failure is that of an address that is taken
	Status    Status           `json:",omitzero"`
	Troubles  []Trouble        `json:",omitempty"`
	Busy      int              `json:",omitempty"` // connections through a Door
	Called    []model.MeshName `json:",omitempty"`
}

// socketPath stays short, however deep the folder is.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/socket", dir.Fd()) }

// BuildID tells this binary from an upgraded one.
func BuildID() string {
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), ".", info.ModTime().UnixNano())
}
