// Command loopcsi is a CSI plugin for tests. Its volumes are files in a folder that all nodes share, mounted through loop devices.
//
//	CSI_ENDPOINT=unix:///csi/csi.sock loopcsi -dir FOLDER -node NAME [-zone ZONE] [-max-volumes N]
//
// It appends each call that changes something to FOLDER/calls. While FOLDER/fail-METHOD exists that method
// fails, and while FOLDER/hang-METHOD does, it waits. It is built on the specification's own Go package,
// so it is a second opinion on Caravan's encoding of the protocol.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type plugin struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	csi.UnimplementedNodeServer
	dir, node, zone string
	maxVolumes      int64
	// These two are read before each call, and written after it, under a lock that all nodes take.
	Volumes   map[string]*volume
	Snapshots map[string]*snapshot
}

func main() {
	p := &plugin{}
	flag.StringVar(&p.dir, "dir", "", "the provider's folder")
	flag.StringVar(&p.node, "node", "", "this node's name")
	flag.StringVar(&p.zone, "zone", "a", "this node's zone")
	flag.Int64Var(&p.maxVolumes, "max-volumes", 0, "how many volumes this node can attach")
	flag.Parse()
	if err := os.WriteFile(p.path("node-"+p.node), nil, 0o644); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("unix", strings.TrimPrefix(os.Getenv("CSI_ENDPOINT"), "unix://"))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(p.around))
	csi.RegisterIdentityServer(server, p)
	csi.RegisterControllerServer(server, p)
	csi.RegisterNodeServer(server, p)
	log.Fatal(server.Serve(listener))
}

func (p *plugin) path(name string) string { return filepath.Join(p.dir, name) }

func (p *plugin) has(name string) bool {
	_, err := os.Stat(p.path(name))
	return err == nil
}

func (p *plugin) around(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	method := filepath.Base(info.FullMethod)
	for p.has("hang-" + method) {
		p.note("hanging in " + method)
		time.Sleep(200 * time.Millisecond)
	}
	if p.has("fail-" + method) {
		return nil, status.Error(codes.Internal, "told to fail: 100% on purpose")
	}
	if method == "Probe" || strings.Contains(method, "Get") {
		return handle(ctx, request)
	}
	lock, err := os.Open(p.dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	p.Volumes, p.Snapshots = map[string]*volume{}, map[string]*snapshot{}
	state, _ := os.ReadFile(p.path("state.json"))
	_ = json.Unmarshal(state, &struct{ Volumes, Snapshots any }{&p.Volumes, &p.Snapshots}) // there is none at first
	answer, failure := handle(ctx, request)
	asked, _ := json.Marshal(request)
	p.note(fmt.Sprint(method, " ", status.Code(failure), " ", string(asked)))
	state, _ = json.Marshal(map[string]any{"Volumes": p.Volumes, "Snapshots": p.Snapshots})
	if err := os.WriteFile(p.path("state.new"), state, 0o644); err != nil {
		return nil, err
	}
	if err := os.Rename(p.path("state.new"), p.path("state.json")); err != nil {
		return nil, err
	}
	return answer, failure
}

func (p *plugin) note(line string) {
	file, err := os.OpenFile(p.path("calls"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Fprintln(file, p.node, line)
}

var errMissing = status.Error(codes.InvalidArgument, "a required field is missing")

func (p *plugin) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: "loop.caravan.test", VendorVersion: "1.0.0"}, nil
}

func (p *plugin) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{Ready: wrapperspb.Bool(true)}, nil
}

func (p *plugin) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	answer := &csi.GetPluginCapabilitiesResponse{}
	for _, kind := range []csi.PluginCapability_Service_Type{
		csi.PluginCapability_Service_CONTROLLER_SERVICE, csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS,
	} {
		service := &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: kind}}
		answer.Capabilities = append(answer.Capabilities, &csi.PluginCapability{Type: service})
	}
	return answer, nil
}
