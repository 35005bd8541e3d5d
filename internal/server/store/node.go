package store

// Nodes are narrow, since each commit copies those that it touches.
const (
	fanout = 20
	// loaded is how many slots are filled in a tree that is built at once.
	loaded = 17
	// A node with fewer than sparse is joined to a neighbour that has the room.
	sparse = fanout / 3
)

// node is a leaf, whose slots hold rows, or a branch, whose slots hold nodes. Only the root is ever empty.
type node struct {
	owner uint64
	count int
	// keys is shared with earlier copies until one changes. Most writes replace a row, and so copy no key.
	keys  *nodeKeys
	slots [fanout]any
}

// nodeKeys has a key for each slot. In a branch that is the least which the child may hold, and the first is not searched.
type nodeKeys struct {
	// whole is nil in a leaf, whose rows know their keys.
	whole  *[fanout]Key
	owner  uint64
	starts [fanout]start
}

func newNode(owner uint64, leaf bool) *node {
	n := &node{owner: owner, keys: &nodeKeys{owner: owner}}
	if !leaf {
		n.keys.whole = new([fanout]Key)
	}
	return n
}

func (n *node) isLeaf() bool { return n.keys.whole == nil }

func (n *node) child(at int) *node { return n.slots[at].(*node) }

// first returns the place of the first slot.
func (n *node) first(x *index) place {
	if n.isLeaf() {
		return place{n.keys.starts[0], x.key(n.slots[0])}
	}
	return place{n.keys.starts[0], n.keys.whole[0]}
}

// childFor returns the slot of a branch below which a place is.
func (n *node) childFor(p *place) int {
	low, high := 1, n.count
	for low < high {
		middle := int(uint(low+high) / 2)
		s := n.keys.starts[middle]
		if p.start.less(s) || p.start == s && p.key.compare(&n.keys.whole[middle]) < 0 {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low - 1
}

// find returns the slot of a leaf that has a place, or where it would go.
func (n *node) find(p *place, x *index) (at int, found bool) {
	low, high := 0, n.count
	for low < high {
		middle := int(uint(low+high) / 2)
		s := n.keys.starts[middle]
		before := p.start.less(s)
		if p.start == s {
			key := x.key(n.slots[middle])
			order := p.key.compare(&key)
			if order == 0 {
				return middle, true
			}
			before = order < 0
		}
		if before {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low, false
}

// ownedBy returns the node, or a copy of it, for a tree to change. The methods below are for such a node.
func (n *node) ownedBy(owner uint64) *node {
	if n.owner == owner {
		return n
	}
	private := *n
	private.owner = owner
	return &private
}

func (n *node) ownedChild(at int) *node {
	child := n.child(at)
	if child.owner != n.owner {
		child = child.ownedBy(n.owner)
		n.slots[at] = child
	}
	return child
}

func (n *node) ownKeys() {
	if n.keys.owner == n.owner {
		return
	}
	private := *n.keys
	private.owner = n.owner
	if private.whole != nil {
		private.whole = new(*private.whole)
	}
	n.keys = &private
}

// copySlots copies some slots with their keys, from this node or another of its kind.
func (n *node) copySlots(to int, source *node, from, until int) {
	n.ownKeys()
	copy(n.slots[to:], source.slots[from:until])
	copy(n.keys.starts[to:], source.keys.starts[from:until])
	if !n.isLeaf() {
		copy(n.keys.whole[to:], source.keys.whole[from:until])
	}
}

func (n *node) setKey(at int, p *place) {
	n.keys.starts[at] = p.start
	if !n.isLeaf() {
		n.keys.whole[at] = p.key
	}
}

func (n *node) truncate(count int) {
	clear(n.slots[count:n.count])
	n.count = count
}

func (n *node) insert(at int, p *place, value any) {
	n.copySlots(at+1, n, at, n.count)
	n.setKey(at, p)
	n.slots[at] = value
	n.count++
}

// insertOrSplit returns a new node with the upper part, if this one was full.
func (n *node) insertOrSplit(at int, p *place, value any) (right *node) {
	if n.count < fanout {
		n.insert(at, p, value)
		return nil
	}
	kept := fanout / 2
	if at == fanout {
		kept = loaded // keys that come in order would leave every node half empty
	}
	right = newNode(n.owner, n.isLeaf())
	right.copySlots(0, n, kept, fanout)
	right.count = fanout - kept
	n.truncate(kept)
	if at <= kept {
		n.insert(at, p, value)
	} else {
		right.insert(at-kept, p, value)
	}
	return right
}

func (n *node) remove(at int) {
	n.copySlots(at, n, at+1, n.count)
	n.truncate(n.count - 1)
}

// join makes one child of that in a slot and the next, if both are there and fit in one.
func (n *node) join(at int) (joined bool) {
	if at < 0 || at+1 >= n.count || n.child(at).count+n.child(at+1).count > loaded {
		return false
	}
	left, right := n.ownedChild(at), n.child(at+1)
	left.copySlots(left.count, right, 0, right.count)
	if !left.isLeaf() {
		left.setKey(left.count, &place{n.keys.starts[at+1], n.keys.whole[at+1]})
	}
	left.count += right.count
	n.remove(at + 1)
	return true
}
