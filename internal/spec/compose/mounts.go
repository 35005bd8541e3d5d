package compose

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"caravan/internal/model"
	"caravan/internal/spec/syntax"
)

const volumesEnabled = "volumes { enabled = true }"

func (s *service) mounts() {
	for _, v := range s.allVolumes() {
		s.mount(v)
	}
	for _, text := range s.Tmpfs {
		s.tmpfs(text)
	}
	for _, use := range s.Configs {
		s.configFile(types.FileReferenceConfig(use))
	}
	for _, use := range s.Secrets {
		s.secret(types.FileReferenceConfig(use))
	}
	s.config.set("volumes", s.binds)
	s.keepImageVolumes()
}

// keepImageVolumes keeps what the image may declare as a VOLUME through updates, as Compose does.
// Instances that overlap cannot hand a disk on, and under Swarm they keep none either.
func (s *service) keepImageVolumes() {
	switch {
	case s.source.Kept != "":
		folder := quote(filepath.Join(s.source.Kept, ".images", s.project.Name, label(s.Name)))
		s.config.put("image_volumes", expression(strings.TrimSuffix(folder, `"`)+`/${NOMAD_ALLOC_INDEX}"`))
	case model.Val(s.owner.deploy().UpdateConfig).Order != "start-first":
		s.config.put("image_volumes", "local/volumes")
	}
}

// volumeUse is a mount, and the service that declares it.
type volumeUse struct {
	types.ServiceVolumeConfig
	of string
}

// allVolumes includes those of volumes_from, which the service's own win over.
func (s *service) allVolumes() (all []volumeUse) {
	var collect func(of types.ServiceConfig, readOnly bool)
	seen := map[string]bool{}
	collect = func(of types.ServiceConfig, readOnly bool) {
		seen[of.Name] = true
		for _, v := range of.Volumes {
			v.ReadOnly = v.ReadOnly || readOnly
			if !slices.ContainsFunc(all, func(other volumeUse) bool { return other.Target == v.Target }) {
				all = append(all, volumeUse{v, of.Name})
			}
		}
		for _, from := range of.VolumesFrom {
			name, mode, _ := strings.Cut(from, ":")
			if other, ok := s.project.Services[name]; !ok {
				s.fail(s.where("volumes_from"), "volumes_from can name only a service of the project, and not %s", from)
			} else if !seen[name] {
				collect(other, readOnly || mode == "ro")
			}
		}
	}
	collect(s.ServiceConfig, false)
	if len(s.VolumesFrom) > 0 {
		s.warn(s.where("volumes_from"), "volumes_from shares the volumes that the other service lists, and not those that only its image declares")
	}
	return all
}

func (s *service) mount(v volumeUse) {
	path := []string{"services", v.of, "volumes", "=" + v.Target}
	at := s.files.at(path...)
	switch v.Type {
	case types.VolumeTypeVolume:
		s.nameUnused(model.Val(v.Volume), "nocopy labels", path...)
		s.volume(at, v)
	case types.VolumeTypeBind:
		s.nameUnused(model.Val(v.Bind), "selinux propagation create_host_path", path...)
		s.bind(at, v.ServiceVolumeConfig)
	case types.VolumeTypeTmpfs:
		options := model.Val(v.Tmpfs)
		mount := s.config.add("mount").put("type", "tmpfs").put("target", v.Target).set("readonly", v.ReadOnly)
		mount.part("tmpfs_options").set("size", int64(options.Size)).set("mode", options.Mode)
	default:
		s.fail(at, "a mount of type %s is not supported; use volume, bind or tmpfs", v.Type)
	}
}

func (s *service) tmpfs(text string) {
	target, options, _ := strings.Cut(text, ":")
	mount := s.config.add("mount").put("type", "tmpfs").put("target", target)
	for option := range strings.FieldsFuncSeq(options, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(option, "=")
		var size types.UnitBytes
		mode, badMode := strconv.ParseUint(value, 8, 12)
		switch {
		case key == "size" && size.DecodeMapstructure(value) == nil:
			mount.part("tmpfs_options").put("size", int64(size))
		case key == "mode" && badMode == nil:
			mount.part("tmpfs_options").put("mode", mode)
		case key == "ro":
			mount.put("readonly", true)
		case !slices.Contains([]string{"rw", "noexec", "nosuid", "nodev"}, key):
			s.warn(s.where("tmpfs", "="+target), "the tmpfs option %s has no effect", option)
		}
	}
}

func (s *service) volume(at syntax.Pos, v volumeUse) {
	shared, name := s.project.Volumes[v.Source], v.Source
	if v.Source == "" { // Compose keeps such a volume through updates too
		name = label(v.of) + "-" + s.fingerprint(v.Target)
		shared.Name = s.project.Name + "_" + name
	}
	if v.Source == "" && s.GetScale() > 1 || cmp.Or(shared.Driver, "local") != "local" || len(shared.DriverOpts) > 0 {
		mount := s.config.add("mount").put("type", "volume").put("target", v.Target).set("readonly", v.ReadOnly)
		mount.at = at
		if v.Source != "" {
			driver := mount.put("source", shared.Name).add("volume_options").add("driver_config")
			driver.put("name", cmp.Or(shared.Driver, "local")).set("options", map[string]string(shared.DriverOpts))
		}
		s.needsOfNode(volumesEnabled, "volumes", "="+v.Target)
		return
	}
	if !s.owner.volumes[name] {
		s.owner.volumes[name] = true
		// The agent of "up" has no volumes but those that its jobs make.
		declared := s.group.add("volume", name).put("type", "host").put("source", shared.Name).set("create", !bool(shared.External) || s.source.Live)
		declared.at = at
		// Before the tasks, where a reader looks for it.
		blocks := s.group.blocks[:len(s.group.blocks)-1]
		s.group.blocks = slices.Insert(blocks, slices.Index(blocks, s.task), declared)
	}
	mount := s.task.add("volume_mount").put("volume", name).put("destination", v.Target).set("read_only", v.ReadOnly)
	mount.set("seed", !model.Val(v.Volume).NoCopy).at = at
}

// isOfProject tells a path of the machine that the project is read on from one of the node.
func (s *service) isOfProject(path string) bool {
	within, err := filepath.Rel(s.dir, path)
	return !s.absolute[filepath.Clean(path)] || !s.source.Sealed && err == nil && filepath.IsLocal(within) && s.dir != "/"
}

func (s *service) bind(at syntax.Pos, v types.ServiceVolumeConfig) {
	own := s.isOfProject(v.Source)
	if own {
		s.job.Uses = append(s.job.Uses, v.Source)
	}
	switch {
	case own && s.source.Sealed:
		s.fail(at, "the mount of %s: %s", v.Source, noFiles)
	case own && !s.source.Live && !v.ReadOnly:
		s.fail(at, `%s is a path of this machine, which a cluster cannot write to; add ":ro" to send a copy with the job, `+
			"or keep data in a named volume", s.shown(v.Source))
	case own && !s.source.Live:
		s.carry(at, v.Source, types.FileReferenceConfig{Target: v.Target})
	default:
		s.hostPath(at, v)
		if !own {
			s.needsOfNode(volumesEnabled, "volumes", "="+v.Target)
		}
	}
}

func (s *service) hostPath(at syntax.Pos, v types.ServiceVolumeConfig) {
	options := model.Val(v.Bind)
	if !bool(options.CreateHostPath) || strings.Contains(v.Source+v.Target, ":") {
		mount := s.config.add("mount").put("type", "bind").put("source", v.Source).put("target", v.Target).set("readonly", v.ReadOnly)
		mount.at = at
		mount.part("bind_options").set("propagation", options.Propagation)
		return
	}
	flags := []string{map[bool]string{true: "ro"}[v.ReadOnly], options.SELinux, options.Propagation}
	flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "" })
	s.binds = append(s.binds, strings.TrimSuffix(v.Source+":"+v.Target+":"+strings.Join(flags, ","), ":"))
}

// shown is a path as the project would write it.
func (c *converter) shown(path string) string {
	within, err := filepath.Rel(c.dir, path)
	within = filepath.ToSlash(within)
	if err != nil || strings.HasPrefix(within, "../..") {
		return path
	}
	if strings.HasPrefix(within, "..") || within == "." {
		return within
	}
	return "./" + within
}
