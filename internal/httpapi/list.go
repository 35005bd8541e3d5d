package httpapi

import (
	"iter"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/server/store"
)

// List answers with the rows that pass the query's filter, one page at a time,
// in reverse if it says so. Rows must come in the order of their key, which
// serves as the page token. Show gives a row's entry in the answer; the filter
// may name the fields of either.
func List[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S) ([]S, error) {
	page, err := pageOf(c, rows, key, show)
	shown := make([]S, len(page))
	for i, row := range page {
		shown[i] = show(row)
	}
	return shown, err
}

func pageOf[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S) ([]T, error) {
	from, reverse := c.Query.Get("next_token"), c.Bool("reverse", false)
	if reverse {
		all := slices.Collect(rows)
		slices.Reverse(all)
		rows = slices.Values(all)
	}
	reached := from == ""
	rest := Where(rows, func(row T) bool {
		reached = reached || !reverse && key(row) >= from || reverse && key(row) <= from
		return reached
	})
	return firstOf(c, rest, key, show)
}

// firstOf returns as many rows that pass the filter as a page holds, and names the next in a header.
func firstOf[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S) (page []T, err error) {
	perPage, _ := c.Uint("per_page")
	c.Writer.Header().Del(headerNextToken)
	err = filtered(c, show, func(passes func(T) (bool, error)) error {
		for row := range rows {
			ok, err := passes(row)
			switch {
			case err != nil:
				return err
			case !ok:
			case perPage > 0 && uint64(len(page)) == perPage:
				c.Writer.Header().Set(headerNextToken, key(row))
				return nil
			default:
				page = append(page, row)
			}
		}
		return nil
	})
	return page, err
}

// Whole is the show function of a list that gives its rows as they are.
func Whole[T any](row T) T { return row }

// Where yields the rows for which keep is true.
func Where[T any](rows iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for row := range rows {
			if keep(row) && !yield(row) {
				return
			}
		}
	}
}

// ByUUID finds the row that the path names, or gives Nomad's error for that kind.
func ByUUID[T any](c *Call, table store.Table[T], kind string) (*T, error) {
	id := c.Param("id")
	if row := table.Get(c.State, id); row != nil {
		return row, nil
	}
	if len(id) != 36 {
		return nil, fault.Failed("%s lookup failed: index error: UUID must be 36 characters", kind)
	}
	return nil, fault.NotFound("%s not found", kind)
}
