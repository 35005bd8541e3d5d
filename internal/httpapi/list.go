package httpapi

import (
	"cmp"
	"iter"
	"slices"

	"caravan/internal/base/fault"
	"caravan/internal/server/store"
)

// List answers with the rows that pass the query's filter, one page at a time,
// in reverse if it says so. Rows must come in the order of their key, which
// serves as the page token. Show gives a row's entry in the answer; the filter
// may name the fields of either.
func List[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S) (page []S, err error) {
	err = c.filtered(func(matches matcher) (err error) {
		page, err = pageOf(c, rows, key, show, matches)
		return err
	})
	return page, err
}

func pageOf[T, S any](c *Call, rows iter.Seq[T], key func(T) string, show func(T) S, matches matcher) ([]S, error) {
	perPage, _ := c.Uint("per_page")
	from, reverse := c.Query.Get("next_token"), c.Bool("reverse", false)
	if reverse {
		all := slices.Collect(rows)
		slices.Reverse(all)
		rows = slices.Values(all)
	}
	c.Writer.Header().Del(headerNextToken)
	page := []S{}
	for row := range rows {
		if from != "" {
			if k := key(row); !reverse && k < from || reverse && k > from {
				continue
			}
			from = ""
		}
		shown := show(row)
		if matches != nil {
			if ok, err := matches(row, shown); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
		}
		if perPage > 0 && uint64(len(page)) == perPage {
			c.Writer.Header().Set(headerNextToken, key(row))
			break
		}
		page = append(page, shown)
	}
	return page, nil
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

// ListByAge is List for rows with a UUID. They come oldest first, or by ID if the query has a prefix.
func ListByAge[T, S any](c *Call, rows iter.Seq[T], identify func(T) (createIndex uint64, id string), show func(T) S) ([]S, error) {
	if c.Query.Get("prefix") != "" {
		return List(c, rows, func(row T) string { _, id := identify(row); return id }, show)
	}
	type aged struct {
		created uint64
		id      string
		row     T
	}
	var all []aged
	for row := range rows {
		created, id := identify(row)
		all = append(all, aged{created, id, row})
	}
	slices.SortFunc(all, func(a, b aged) int {
		if a.created != b.created {
			return cmp.Compare(a.created, b.created)
		}
		return cmp.Compare(a.id, b.id)
	})
	sorted := func(yield func(T) bool) {
		for i := 0; i < len(all) && yield(all[i].row); i++ {
		}
	}
	return List(c, sorted, func(row T) string { created, id := identify(row); return store.Number(created) + "." + id }, show)
}
