package model

import (
	"reflect"
	"testing"
	"time"
)

func TestOlderDisconnectKeysBecomeTheBlock(t *testing.T) {
	job := &Job{ID: "j", TaskGroups: []*TaskGroup{
		{Name: "waits", MaxClientDisconnect: new(time.Hour), PreventRescheduleOnLost: true},
		{Name: "stops", StopAfterClientDisconnect: new(time.Minute)},
	}}
	job.SetDefaults()
	waits, stops := job.TaskGroups[0].Disconnect, job.TaskGroups[1].Disconnect
	if got := []any{waits.LostAfter, *waits.Replace, *stops.StopOnClientAfter}; !reflect.DeepEqual(got, []any{time.Hour, false, time.Minute}) {
		t.Errorf("lost_after, replace and stop_on_client_after are %v", got)
	}
}
