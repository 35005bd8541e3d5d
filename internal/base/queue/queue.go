// Package queue orders values by a number.
package queue

import "container/heap"

// Queue gives the value with the least number first, and of equals the one that came first. Its zero value is empty.
type Queue[T any] struct {
	items  items[T]
	pushed int
}

type item[T any] struct {
	number int64
	turn   int
	value  T
}

// Len returns how many values it holds.
func (q *Queue[T]) Len() int { return len(q.items) }

// Least returns the number of the first value.
func (q *Queue[T]) Least() int64 { return q.items[0].number }

// First returns the first value.
func (q *Queue[T]) First() T { return q.items[0].value }

// Push adds a value.
func (q *Queue[T]) Push(number int64, value T) {
	q.pushed++
	heap.Push(&q.items, item[T]{number, q.pushed, value})
}

// Pop removes the first value.
func (q *Queue[T]) Pop() (number int64, value T) {
	first := heap.Pop(&q.items).(item[T])
	return first.number, first.value
}

type items[T any] []item[T]

func (all items[T]) Len() int      { return len(all) }
func (all items[T]) Swap(i, j int) { all[i], all[j] = all[j], all[i] }
func (all *items[T]) Push(x any)   { *all = append(*all, x.(item[T])) }

func (all items[T]) Less(i, j int) bool {
	return all[i].number < all[j].number || all[i].number == all[j].number && all[i].turn < all[j].turn
}

func (all *items[T]) Pop() any {
	last := len(*all) - 1
	x := (*all)[last]
	(*all)[last] = item[T]{}
	*all = (*all)[:last]
	return x
}
