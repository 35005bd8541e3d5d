package model

import "time"

// What becomes of a session's keys when it ends.
const (
	SessionReleases = "release"
	SessionDeletes  = "delete"
)

// AgentAliveCheck is Consul's name for the check that an agent is in touch with the servers.
const AgentAliveCheck = "serfHealth"

// ConsulAgent is the agent through which a program speaks Consul's API.
type ConsulAgent struct {
	// ID is that of the agent's node, or of its server if it has no node.
	ID         string
	Name       string
	Address    string
	Datacenter string
	ServerOnly bool
}

// Session holds locks on keys, for as long as it is renewed and its checks do not fail.
type Session struct {
	ID    string
	Name  string
	Agent ConsulAgent
	// Creator names the token or job that made it.
	Creator       string
	NodeChecks    []string
	ServiceChecks []string
	Behavior      string
	LockDelay     time.Duration
	// TTL is as it was written, and empty for a session that needs no renewal.
	TTL string
	Indexes
}

// LockDelay keeps a key from being locked, so that the holder whose session ended has time to notice.
type LockDelay struct {
	Key   string
	Until time.Time
}

// AgentService is a service that a program has registered by itself, and not through a job.
type AgentService struct {
	Agent     ConsulAgent
	ID        string
	Namespace string
	Name      string
	Tags      []string
	Address   string
	Port      int
	Meta      map[string]string
	Weights   *ServiceWeights
	Indexes
}

// AgentCheck is a check of an AgentService, or with no ServiceID of all those of its agent.
type AgentCheck struct {
	AgentID   string
	ID        string
	ServiceID string
	Name      string
	Notes     string
	// TTL, if set, is how long a status lasts that the program reports itself.
	TTL time.Duration
	// Probe, if set, is what the agent tries.
	Probe *AgentProbe
	// DeregisterAfter, if set, is how long the check may be critical before its service is removed.
	DeregisterAfter time.Duration

	Status        string
	Output        string
	CriticalSince time.Time
	Indexes
}

// AgentProbe says how an agent tries a check. One of HTTP, TCP and GRPC is set.
type AgentProbe struct {
	HTTP, TCP, GRPC   string
	Interval, Timeout time.Duration
	Method, Body      string
	Header            map[string][]string
	TLSServerName     string
	TLSSkipVerify     bool
	GRPCUseTLS        bool

	SuccessBeforePassing, FailuresBeforeWarning, FailuresBeforeCritical int
}

// Type returns the kind of the check, in Consul's word.
func (c *AgentCheck) Type() string {
	switch {
	case c.TTL > 0:
		return "ttl"
	case c.Probe == nil:
		return "maintenance"
	case c.Probe.HTTP != "":
		return CheckTypeHTTP
	case c.Probe.GRPC != "":
		return CheckTypeGRPC
	}
	return CheckTypeTCP
}

// ProbeResult is what an agent has found of one of its checks.
type ProbeResult struct{ CheckID, Status, Output string }
