package store

import (
	"fmt"

	"caravan/internal/base/codec"
	"caravan/internal/model"
)

// A job's row is written again for each change of status, once more as a version, and
// for each child. In memory they all share the groups. From format 2 on they do so in
// entries and snapshots too: such a row holds only how it differs from one that the reader has.
const sharingLevel = 2

// likeness names the row that a job is written as a difference from. The zero value names none.
type likeness struct {
	// Stored is the key of a job in the state that an entry is built on.
	Stored *Key
	// Earlier counts, from 1, among the jobs that the same entry or snapshot has held so far.
	Earlier int
}

// groupsOf tells which jobs share their groups.
func groupsOf(job *model.Job) **model.TaskGroup {
	if job == nil || len(job.TaskGroups) == 0 {
		return nil
	}
	return &job.TaskGroups[0]
}

// jobsSeen holds the jobs of one entry or snapshot, in their order.
type jobsSeen struct {
	// stored is the state that an entry is built on, and nil for a snapshot.
	stored   *State
	jobs     []*model.Job
	byGroups map[**model.TaskGroup]int
}

// nearest finds a job that a row can be written as a difference from, and then counts the row as seen.
func (s *jobsSeen) nearest(row any) (*likeness, *model.Job) {
	job, isJob := row.(*model.Job)
	if !isJob {
		return nil, nil
	}
	s.jobs = append(s.jobs, job)
	groups := groupsOf(job)
	if groups == nil {
		return nil, nil
	}
	if earlier := s.byGroups[groups]; earlier > 0 {
		return &likeness{Earlier: earlier}, s.jobs[earlier-1]
	}
	if s.byGroups == nil {
		s.byGroups = map[**model.TaskGroup]int{}
	}
	s.byGroups[groups] = len(s.jobs)
	if s.stored == nil {
		return nil, nil
	}
	for _, id := range []string{job.ID, job.ParentID} {
		if stored := Jobs.Get(s.stored, job.Namespace, id); groupsOf(stored) == groups {
			return &likeness{Stored: &Key{job.Namespace, id}}, stored
		}
	}
	return nil, nil
}

func encodeRow(out *codec.Encoder, row any, base *model.Job) error {
	if base != nil {
		return out.EncodeLike(row, base)
	}
	return out.Encode(row)
}

// decodeRow reads a row, whole or as a difference, and counts it as seen.
func (s *jobsSeen) decodeRow(in *codec.Decoder, data []byte, row any, like *likeness) (rest []byte, err error) {
	job, isJob := row.(*model.Job)
	if isJob {
		defer func() { s.jobs = append(s.jobs, job) }()
	}
	if like == nil {
		return in.Decode(data, row)
	}
	var base *model.Job
	if like.Stored != nil && s.stored != nil {
		base = Jobs.Get(s.stored, like.Stored[:]...)
	} else if like.Earlier >= 1 && like.Earlier <= len(s.jobs) {
		base = s.jobs[like.Earlier-1]
	}
	if base == nil || !isJob {
		return nil, fmt.Errorf("it is damaged: it refers to a job that is not there (%+v)", *like)
	}
	return in.DecodeLike(data, row, base)
}

// holdsJobs reports whether each row of a table comes, in a snapshot, after its likeness.
func (t *table) holdsJobs(level int) bool {
	return level >= sharingLevel && (t == Jobs.table || t == JobVersions.table)
}
