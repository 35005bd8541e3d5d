//go:build linux

package tasklogs

import (
	"bytes"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"caravan/internal/model"
)

// The few fields of OTLP that logs need are written by hand: its generated types register themselves when any process starts.
// A test reads the result with those types.
const (
	fieldResourceLogs               = 1
	fieldResource, fieldScopeLogs   = 1, 2
	fieldAttribute                  = 1
	fieldRecord                     = 2
	fieldTime, fieldBody            = 1, 5
	fieldRecordAttribute, fieldSeen = 6, 11
	fieldKey, fieldValue            = 1, 2
	fieldString, fieldBytes         = 1, 7
)

func appendField(to []byte, number protowire.Number, data []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), data)
}

func appendValue(to, text []byte) []byte {
	if utf8.Valid(text) {
		return appendField(to, fieldString, text)
	}
	return appendField(to, fieldBytes, text)
}

func attribute(key, value string) []byte {
	return appendField(appendField(nil, fieldKey, []byte(key)), fieldValue, appendValue(nil, []byte(value)))
}

// appendRecords adds a record for each line of a burst, or one that tells of its gap.
func appendRecords(to []byte, b burst) []byte {
	var head, record, body []byte
	for _, field := range []protowire.Number{fieldTime, fieldSeen} {
		head = protowire.AppendFixed64(protowire.AppendTag(head, field, protowire.Fixed64Type), uint64(b.time))
	}
	if b.gap != "" {
		head = appendField(head, fieldRecordAttribute, attribute("caravan.gap", "true"))
		b.lines = []byte("Lines are missing here: " + b.gap)
	}
	for line := range bytes.Lines(b.lines) {
		body = appendValue(body[:0], bytes.TrimSuffix(line, []byte("\n")))
		record = appendField(append(record[:0], head...), fieldBody, body)
		to = appendField(to, fieldRecord, record)
	}
	return to
}

// appendResource adds some records of one stream, with its labels, to a request.
func appendResource(request []byte, node *model.Node, s *stream, records []byte) []byte {
	var labels []byte
	for _, pair := range [][2]string{
		{"service.name", model.FamilyOf(s.owner.JobID)}, {"service.namespace", s.owner.Namespace}, {"service.instance.id", s.owner.AllocID},
		{"host.name", node.Name}, {"host.id", node.ID}, {"caravan.datacenter", node.Datacenter},
		{"caravan.job", s.owner.JobID}, {"caravan.group", s.owner.Group}, {"caravan.task", s.Task}, {"log.iostream", s.Name},
	} {
		labels = appendField(labels, fieldAttribute, attribute(pair[0], pair[1]))
	}
	return appendField(request, fieldResourceLogs, appendField(appendField(nil, fieldResource, labels), fieldScopeLogs, records))
}
