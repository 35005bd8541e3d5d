package model

import (
	"runtime"
	"sync"
	"weak"
)

// indexedAbove is the number of groups from which a search of them all would make work on a job quadratic.
const indexedAbove = 32

// groupList names one list of groups, without keeping it alive.
type groupList struct {
	first  weak.Pointer[*TaskGroup]
	length int
}

// groupIndexes holds each group's position by name. A job is copied by value, so it cannot hold that itself.
var groupIndexes sync.Map

// Group returns the named group, or nil. The job may be nil.
func (j *Job) Group(name string) *TaskGroup {
	if j == nil {
		return nil
	}
	// Only a stored job's groups are sure not to change.
	if len(j.TaskGroups) > indexedAbove && j.JobModifyIndex != 0 {
		if at, found := indexOfGroups(j.TaskGroups)[name]; found {
			return j.TaskGroups[at]
		}
		return nil
	}
	for _, g := range j.TaskGroups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

func indexOfGroups(groups []*TaskGroup) map[string]int {
	list := groupList{weak.Make(&groups[0]), len(groups)}
	if known, ok := groupIndexes.Load(list); ok {
		return known.(map[string]int)
	}
	index := make(map[string]int, len(groups))
	for at, g := range groups {
		index[g.Name] = at
	}
	groupIndexes.Store(list, index)
	runtime.AddCleanup(&groups[0], func(list groupList) { groupIndexes.Delete(list) }, list)
	return index
}
