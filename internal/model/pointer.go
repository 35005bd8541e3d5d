package model

// Ptr returns a pointer to a copy of v.
func Ptr[T any](v T) *T { return &v }

// Val returns what p points to, or zero if it is nil.
func Val[T any](p *T) T {
	if p == nil {
		var zero T
		return zero
	}
	return *p
}
