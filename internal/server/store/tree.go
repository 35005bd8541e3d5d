package store

import (
	"slices"
	"sync/atomic"
)

// tree is the rows of one index, as a copy-on-write B+ tree. A copy shares all nodes until it changes them.
type tree struct {
	index *index
	root  *node
	rows  int
	// owner marks the nodes that this tree has made, and so may change in place.
	owner uint64
}

var owners atomic.Uint64

func (x *index) newTree() *tree {
	return &tree{index: x, root: &node{keys: &nodeKeys{}}}
}

// copy returns a tree that can be changed. The original must never change again.
func (t *tree) copy() *tree {
	private := *t
	private.owner = owners.Add(1)
	return &private
}

// get returns the row with a key, or nil.
func (t *tree) get(key Key) any {
	p, n := t.index.placeOf(key), t.root
	for !n.isLeaf() {
		n = n.child(n.childFor(&p))
	}
	if at, found := n.find(&p, t.index); found {
		return n.slots[at]
	}
	return nil
}

// set adds a row, or replaces the one with its key and returns that.
func (t *tree) set(key Key, row any) (old any) {
	p := t.index.placeOf(key)
	t.root = t.root.ownedBy(t.owner)
	old, split := t.setBelow(t.root, &p, row)
	if split != nil {
		left := t.root
		t.root = newNode(t.owner, false)
		t.root.insert(0, &place{}, left)
		t.root.insert(1, new(split.first(t.index)), split)
	}
	if old == nil {
		t.rows++
	}
	return old
}

// setBelow also returns the new node to the right of n, if n had to be split.
func (t *tree) setBelow(n *node, p *place, row any) (old any, split *node) {
	if n.isLeaf() {
		at, found := n.find(p, t.index)
		if !found {
			return nil, n.insertOrSplit(at, p, row)
		}
		old, n.slots[at] = n.slots[at], row
		return old, nil
	}
	at := n.childFor(p)
	old, split = t.setBelow(n.ownedChild(at), p, row)
	if split == nil {
		return old, nil
	}
	return old, n.insertOrSplit(at+1, new(split.first(t.index)), split)
}

// delete removes the row with a key and returns it, or nil if there is none.
func (t *tree) delete(key Key) (old any) {
	p := t.index.placeOf(key)
	t.root = t.root.ownedBy(t.owner)
	old = t.deleteBelow(t.root, &p)
	for !t.root.isLeaf() && t.root.count == 1 {
		t.root = t.root.child(0)
	}
	if old != nil {
		t.rows--
	}
	return old
}

func (t *tree) deleteBelow(n *node, p *place) (old any) {
	if n.isLeaf() {
		at, found := n.find(p, t.index)
		if found {
			old = n.slots[at]
			n.remove(at)
		}
		return old
	}
	at := n.childFor(p)
	child := n.ownedChild(at)
	old = t.deleteBelow(child, p)
	if child.count == 0 {
		n.remove(at)
	} else if child.count < sparse && !n.join(at) {
		n.join(at - 1)
	}
	return old
}

// ascend yields in order the rows whose place is not below that of a key. A tree must not change meanwhile.
func (t *tree) ascend(from Key, yield func(row any) bool) {
	p := t.index.placeOf(from)
	t.ascendBelow(t.root, &p, yield)
}

// scan yields all rows in order.
func (t *tree) scan(yield func(row any) bool) { t.ascendBelow(t.root, nil, yield) }

func (t *tree) ascendBelow(n *node, from *place, yield func(row any) bool) (more bool) {
	at := 0
	if n.isLeaf() {
		if from != nil {
			at, _ = n.find(from, t.index)
		}
		for _, row := range n.slots[at:n.count] {
			if !yield(row) {
				return false
			}
		}
		return true
	}
	if from != nil {
		at = n.childFor(from)
	}
	for ; at < n.count; at, from = at+1, nil {
		if !t.ascendBelow(n.child(at), from, yield) {
			return false
		}
	}
	return true
}

// treeOf builds an index of rows at once, which is many times quicker than adding them one by one.
func (x *index) treeOf(rows []any, primary bool) *tree {
	type entry struct {
		start start
		row   any
	}
	entries := make([]entry, 0, len(rows))
	for _, row := range rows {
		if key := x.key(row); primary || key != (Key{}) {
			entries = append(entries, entry{x.startOf(&key), row})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.start == b.start:
			return new(x.key(a.row)).compare(new(x.key(b.row)))
		case a.start.less(b.start):
			return -1
		}
		return 1
	})
	t := x.newTree()
	var level []*node
	for some := range slices.Chunk(entries, loaded) {
		leaf := newNode(0, true)
		for i, e := range some {
			leaf.insert(i, &place{start: e.start}, e.row)
		}
		level = append(level, leaf)
	}
	for len(level) > 1 {
		level = x.parentsOf(level)
	}
	if len(level) == 1 {
		t.root, t.rows = level[0], len(entries)
	}
	return t
}

func (x *index) parentsOf(nodes []*node) (parents []*node) {
	for children := range slices.Chunk(nodes, loaded) {
		parent := newNode(0, false)
		for i, child := range children {
			parent.insert(i, new(child.first(x)), child)
		}
		parents = append(parents, parent)
	}
	return parents
}
