package agent

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"caravan/internal/base/disk"
	"caravan/internal/base/units"
	"caravan/internal/model/history"
)

// A disk is running out with under a tenth of its room or of its inodes left, unless that is plenty.
// It stays so until it has a quarter more, so that one at the line gives one alert.
const (
	shortShare, plenty = 0.1, 50 << 30
	relief             = 1.25
)

// tellShortages tells the leader of this agent's disks and certificates while any is running out, and once more after that.
func (a *Agent) tellShortages() {
	var told []history.Trouble
	for pause := 2 * time.Second; a.pause(pause); pause = history.ShortagesEvery {
		found := history.Shortages{List: append(a.shortDisks(told), a.shortCertificates()...)}
		if len(found.List)+len(told) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(a.ctx, history.ShortagesEvery)
		// After a failure, it is repeated or else forgotten in time.
		if a.server != nil {
			found.AgentID = a.server.Cluster.ID()
			_ = a.server.TellShortages(ctx, found)
		} else {
			_, _ = a.link.AsNode().Do(ctx, http.MethodPut, history.ShortagesPath, found, nil)
		}
		cancel()
		told = found.List
	}
}

func (a *Agent) shortDisks(before []history.Trouble) (found []history.Trouble) {
	var seen []disk.Room
	for _, path := range []string{a.config.DataDir, a.config.Server.DataDir, a.config.Client.StateDir, a.config.Client.AllocDir} {
		room, err := disk.RoomAt(path)
		if err != nil || slices.ContainsFunc(seen, func(other disk.Room) bool { return other.Device == room.Device }) {
			continue
		}
		seen = append(seen, room)
		trouble := history.Trouble{
			ID: "disk " + path, Kind: history.AlertDisk, Name: a.config.Name,
			Cure: "Make room there, or give it a larger disk. To collect what has finished, run: caravan system gc",
		}
		margin := 1.0
		if slices.ContainsFunc(before, func(t history.Trouble) bool { return t.ID == trouble.ID }) {
			margin = relief
		}
		switch where := fmt.Sprintf("the disk of %s on %s has only", path, a.config.Name); {
		case float64(room.Free) < margin*min(shortShare*float64(room.Size), plenty):
			trouble.Message = fmt.Sprintf("%s %s of %s free", where, units.FormatBytes(room.Free), units.FormatBytes(room.Size))
		case float64(room.FreeInodes) < margin*shortShare*float64(room.Inodes):
			trouble.Message = fmt.Sprintf("%s %d of %d inodes free", where, room.FreeInodes, room.Inodes)
		default:
			continue
		}
		found = append(found, trouble)
	}
	return found
}

func (a *Agent) shortCertificates() (found []history.Trouble) {
	if a.tls == nil {
		return nil
	}
	cure := "Replace %s, and send the agent SIGHUP."
	if a.managesTLS() {
		cure = "The agent has not been able to renew %s: its log says why."
	}
	for _, each := range []struct {
		what, file string
		until      time.Time
	}{
		{"certificate", a.config.TLS.CertFile, a.tls.Leaf().NotAfter}, {"certificate authority", a.config.TLS.CAFile, a.tls.AuthorityEnd()},
	} {
		if !each.until.IsZero() && time.Until(each.until) < history.CertificateWarning {
			found = append(found, history.Trouble{
				ID: each.what, Kind: history.AlertCertificate, Name: a.config.Name, Cure: fmt.Sprintf(cure, each.file),
				Message: fmt.Sprintf("the %s of agent %s is valid only until %s", each.what, a.config.Name, each.until.UTC().Format(time.RFC3339)),
			})
		}
	}
	return found
}
