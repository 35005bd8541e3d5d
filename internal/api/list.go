package api

import (
	"iter"
	"slices"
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
