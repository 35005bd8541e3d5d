package model

import (
	"reflect"
	"slices"
	"strings"
)

// blockIndex finds the counterpart of a block among many, without trying them all.
type blockIndex struct {
	// blocks has the zero Value in the place of one that was taken.
	blocks []reflect.Value
	key    func(reflect.Value) (key string, ok bool)
	byKey  map[string][]int
}

func indexBlocks(blocks []reflect.Value, key func(reflect.Value) (string, bool)) *blockIndex {
	x := &blockIndex{slices.Clone(blocks), key, map[string][]int{}}
	for i, block := range blocks {
		if k, ok := key(block); ok {
			x.byKey[k] = append(x.byKey[k], i)
		}
	}
	return x
}

// take removes and returns the first block that has the key of a and matches it, or the zero Value.
func (x *blockIndex) take(a reflect.Value, match func(a, b reflect.Value) bool) (found reflect.Value) {
	key, _ := x.key(a)
	places := x.byKey[key]
	at := slices.IndexFunc(places, func(i int) bool { return match(a, x.blocks[i]) })
	if at < 0 {
		return found
	}
	found, x.blocks[places[at]] = x.blocks[places[at]], reflect.Value{}
	copy(places[1:], places[:at])
	x.byKey[key] = places[1:]
	return found
}

// left returns the blocks that were not taken, in order.
func (x *blockIndex) left() []reflect.Value {
	return slices.DeleteFunc(slices.Clone(x.blocks), func(block reflect.Value) bool { return !block.IsValid() })
}

// contentKey is the same for equal blocks.
func contentKey(block reflect.Value) (string, bool) {
	var key strings.Builder
	for _, f := range shapeOf(block.Type()) {
		if value := block.Field(f.index); f.change != changeServer && value.Kind() == reflect.String {
			key.WriteString(value.String() + "\x00")
		}
	}
	return key.String(), true
}

// identityKey is the same for a block and an edit of it. A block with no identity is never edited, only replaced.
func identityKey(block reflect.Value) (string, bool) {
	for _, name := range []string{"Name", "Label", "DestPath", "RelativeDest", "Destination", "DestinationName"} {
		if id := block.FieldByName(name); id.IsValid() {
			return id.String(), true
		}
	}
	return "", block.Type() == reflect.TypeFor[NetworkResource]()
}
