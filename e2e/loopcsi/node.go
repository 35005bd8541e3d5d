package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (p *plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	place := &csi.Topology{Segments: map[string]string{"zone": p.zone}}
	return &csi.NodeGetInfoResponse{NodeId: p.node, MaxVolumesPerNode: p.maxVolumes, AccessibleTopology: place}, nil
}

func (p *plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	answer := &csi.NodeGetCapabilitiesResponse{}
	for _, kind := range []csi.NodeServiceCapability_RPC_Type{csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME, csi.NodeServiceCapability_RPC_EXPAND_VOLUME} {
		rpc := &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: kind}}
		answer.Capabilities = append(answer.Capabilities, &csi.NodeServiceCapability{Type: rpc})
	}
	return answer, nil
}

// openLoop returns a loop device on a volume's file. Unless it lasts, it is freed once nothing has it open or mounted.
func (p *plugin) openLoop(id string, lasts bool) (*os.File, error) {
	file, err := os.OpenFile(p.path(id), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	config := &unix.LoopConfig{Fd: uint32(file.Fd())}
	if !lasts {
		config.Info.Flags = unix.LO_FLAGS_AUTOCLEAR
	}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		loop, err := os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		err = unix.IoctlLoopConfigure(int(loop.Fd()), config)
		if err != unix.EBUSY { // another process was quicker
			return loop, err
		}
		loop.Close()
	}
}

func isMounted(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func (p *plugin) NodeStageVolume(_ context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	if r.StagingTargetPath == "" || r.VolumeCapability == nil {
		return nil, errMissing
	}
	v, err := p.find(r.VolumeId)
	if err != nil {
		return nil, err
	}
	if _, attached := v.Attached[p.node]; !attached || r.PublishContext["node"] != p.node {
		return nil, status.Error(codes.FailedPrecondition, "it is not attached to this node")
	}
	options := r.VolumeCapability.GetMount()
	if options == nil || isMounted(r.StagingTargetPath) {
		return &csi.NodeStageVolumeResponse{}, nil
	}
	loop, err := p.openLoop(r.VolumeId, false)
	if err != nil {
		return nil, err
	}
	defer loop.Close()
	magic := make([]byte, 2)
	if _, err := loop.ReadAt(magic, 1080); err == nil && string(magic) != "\x53\xef" {
		if out, err := exec.Command("/usr/sbin/mkfs.ext4", "-q", "-b", "4096", "-E", "root_owner=0:0", loop.Name()).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("mkfs: %w: %s", err, out)
		}
	}
	var flags uintptr
	if slices.Contains(options.MountFlags, "noatime") {
		flags = unix.MS_NOATIME
	}
	return &csi.NodeStageVolumeResponse{}, unix.Mount(loop.Name(), r.StagingTargetPath, cmp.Or(options.FsType, "ext4"), flags, "")
}

func (p *plugin) NodeUnstageVolume(_ context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	if r.VolumeId == "" || r.StagingTargetPath == "" {
		return nil, errMissing
	}
	if !isMounted(r.StagingTargetPath) {
		return &csi.NodeUnstageVolumeResponse{}, nil
	}
	return &csi.NodeUnstageVolumeResponse{}, unix.Unmount(r.StagingTargetPath, 0)
}

func (p *plugin) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	switch {
	case r.VolumeId == "" || r.TargetPath == "" || r.VolumeCapability == nil:
		return nil, errMissing
	case isMounted(r.TargetPath):
		return &csi.NodePublishVolumeResponse{}, nil
	case r.VolumeCapability.GetBlock() != nil:
		return &csi.NodePublishVolumeResponse{}, p.publishBlock(r)
	case !isMounted(r.StagingTargetPath):
		return nil, status.Error(codes.FailedPrecondition, "it is not staged")
	}
	err := errors.Join(os.MkdirAll(r.TargetPath, 0o755), unix.Mount(r.StagingTargetPath, r.TargetPath, "", unix.MS_BIND, ""))
	if err == nil && r.Readonly {
		err = unix.Mount("", r.TargetPath, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
	return &csi.NodePublishVolumeResponse{}, err
}

func (p *plugin) publishBlock(r *csi.NodePublishVolumeRequest) error {
	loop, err := p.openLoop(r.VolumeId, true)
	if err != nil {
		return err
	}
	defer loop.Close()
	return errors.Join(os.WriteFile(r.TargetPath, nil, 0o600), unix.Mount(loop.Name(), r.TargetPath, "", unix.MS_BIND, ""))
}

func (p *plugin) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if r.VolumeId == "" || r.TargetPath == "" {
		return nil, errMissing
	}
	if isMounted(r.TargetPath) {
		if loop, err := os.Open(r.TargetPath); err == nil {
			_ = unix.IoctlSetInt(int(loop.Fd()), unix.LOOP_CLR_FD, 0) // it is a folder, unless the volume is a block device
			loop.Close()
		}
		if err := unix.Unmount(r.TargetPath, 0); err != nil {
			return nil, err
		}
	}
	_ = os.Remove(r.TargetPath) // or it was never made
	return &csi.NodeUnpublishVolumeResponse{}, nil
}

// NodeExpandVolume lets the device see its file's new size. A mounted file system grows only with CAP_SYS_RESOURCE, so that is left as it is.
func (p *plugin) NodeExpandVolume(_ context.Context, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	if r.VolumePath == "" {
		return nil, errMissing
	}
	v, err := p.find(r.VolumeId)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if !isMounted(r.VolumePath) || unix.Stat(r.VolumePath, &stat) != nil {
		return nil, status.Error(codes.NotFound, "it is not published there")
	}
	loop, err := os.Open(fmt.Sprint("/dev/loop", unix.Minor(cmp.Or(stat.Rdev, stat.Dev))))
	if err != nil {
		return nil, err
	}
	defer loop.Close()
	return &csi.NodeExpandVolumeResponse{CapacityBytes: v.Size}, unix.IoctlSetInt(int(loop.Fd()), unix.LOOP_SET_CAPACITY, 0)
}
