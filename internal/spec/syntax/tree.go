// Package syntax reads HCL1 and JSON into one kind of tree, and fills structs from it.
//
// Every item of the tree knows its place in the file, so each problem can be
// shown with its line, and all of them at once. HCL2, once evaluated, gives
// the same tree.
package syntax

// MaxDepth bounds how deeply blocks, lists and expressions may nest.
const MaxDepth = 100

// Pos is a place in a file. Lines and columns count from 1; zero is unknown.
type Pos struct {
	File         string
	Line, Column int
}

// Body is the content of a file, a block or an object, in the order written.
type Body []*Item

// Item is an attribute or a block.
type Item struct {
	Pos
	Key    string
	Labels []string
	// Value is nil, a string, bool, int64 or float64, a Body, or a []any of these.
	Value any
	// Assigned says that the item was written with an equals sign.
	Assigned bool
}

// Find returns the last item with the given key, or nil.
func (b Body) Find(key string) *Item {
	for i := len(b) - 1; i >= 0; i-- {
		if b[i].Key == key {
			return b[i]
		}
	}
	return nil
}

// Body returns the item's content; it is nil unless the item is a block or an object.
func (i *Item) Body() Body {
	body, _ := i.Value.(Body)
	return body
}

// With returns a copy of the item that has another key and value.
func (i *Item) With(key string, value any) *Item {
	return &Item{Pos: i.Pos, Key: key, Value: value, Assigned: i.Assigned}
}

// Blocks returns the item as the blocks it stands for: itself, or one for each object in its list.
// It reports false if the item holds anything else.
func (i *Item) Blocks() ([]*Item, bool) {
	switch value := i.Value.(type) {
	case Body:
		return []*Item{i}, true
	case []any:
		blocks := make([]*Item, 0, len(value))
		for _, element := range value {
			body, isBody := element.(Body)
			if !isBody && element != nil {
				return nil, false
			}
			if isBody {
				block := *i
				block.Value = body
				if len(body) > 0 {
					block.Pos = body[0].Pos
				}
				blocks = append(blocks, &block)
			}
		}
		return blocks, true
	}
	return nil, false
}

// Labelled is Blocks for a block that takes a label, which JSON writes as one more level of keys.
func (i *Item) Labelled() ([]*Item, bool) {
	blocks, ok := i.Blocks()
	if !ok || len(i.Labels) > 0 {
		return blocks, ok
	}
	var labelled []*Item
	for _, block := range blocks {
		for _, named := range block.Body() {
			inner, ok := named.Blocks()
			if !ok || !i.Assigned {
				return blocks, true
			}
			for _, b := range inner {
				labelled = append(labelled, &Item{Pos: named.Pos, Key: i.Key, Labels: []string{named.Key}, Value: b.Value, Assigned: true})
			}
		}
	}
	if len(labelled) == 0 && !i.Assigned {
		return blocks, true
	}
	return labelled, true
}

// Plain turns a value of the tree into maps and slices. As in Nomad, a block
// becomes a list of objects, with one more such list for each of its labels.
func Plain(value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, element := range value {
			list[i] = Plain(element)
		}
		return list
	case Body:
		object := make(map[string]any, len(value))
		for _, item := range value {
			plain := Plain(item.Value)
			if item.Assigned {
				object[item.Key] = plain
				continue
			}
			for i := len(item.Labels) - 1; i >= 0; i-- {
				plain = map[string]any{item.Labels[i]: []any{plain}}
			}
			earlier, _ := object[item.Key].([]any)
			object[item.Key] = append(earlier, plain)
		}
		return object
	}
	return value
}
