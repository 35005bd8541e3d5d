package httpapi

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"caravan/internal/base/fault"
	"caravan/internal/server/store"
)

// ListByAge is List for some rows of a table whose key is a UUID. They come oldest first, or by ID if the query has a prefix.
// It returns the rows themselves, and needs show only for the filter.
func ListByAge[T, S any](c *Call, table store.Table[T], rows iter.Seq[*T], show func(*T) S) ([]*T, error) {
	if c.Query.Get("prefix") != "" {
		return pageOf(c, rows, func(row *T) string { return table.AgeOf(row).ID }, show)
	}
	type aged struct {
		store.Age
		row *T
	}
	from, err := parseAge(c.Query.Get("next_token"))
	if err != nil {
		return nil, err
	}
	direction := 1
	if c.Bool("reverse", false) {
		direction = -1
	}
	var found []aged
	err = filtered(c, show, func(passes func(*T) (bool, error)) error {
		for row := range rows {
			age := table.AgeOf(row)
			if from != (store.Age{}) && direction*age.Compare(from) < 0 {
				continue
			}
			ok, err := passes(row)
			if err != nil {
				return err
			}
			if ok {
				found = append(found, aged{age, row})
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b aged) int { return direction * a.Compare(b.Age) })
	c.Writer.Header().Del(headerNextToken)
	if perPage, _ := c.Uint("per_page"); perPage > 0 && uint64(len(found)) > perPage {
		c.Writer.Header().Set(headerNextToken, formatAge(found[perPage].Age))
		found = found[:perPage]
	}
	page := make([]*T, len(found))
	for i := range found {
		page[i] = found[i].row
	}
	return page, err
}

// ListTableByAge is ListByAge for all the rows of a table that keep accepts. A page costs no more in a larger table.
func ListTableByAge[T, S any](c *Call, table store.Table[T], keep func(*T) bool, show func(*T) S) ([]*T, error) {
	perPage, _ := c.Uint("per_page")
	if prefix := c.Query.Get("prefix"); prefix != "" || perPage == 0 {
		return ListByAge(c, table, Where(table.Prefixed(c.State, prefix), keep), show)
	}
	from, err := parseAge(c.Query.Get("next_token"))
	if err != nil {
		return nil, err
	}
	rows := table.ByAge(c.Server.Store, c.State, from, c.Bool("reverse", false))
	return firstOf(c, Where(rows, keep), func(row *T) string { return formatAge(table.AgeOf(row)) }, show)
}

func formatAge(age store.Age) string { return store.Number(age.Created) + "." + age.ID }

func parseAge(token string) (store.Age, error) {
	if token == "" {
		return store.Age{}, nil
	}
	number, id, whole := strings.Cut(token, ".")
	created, err := strconv.ParseUint(number[min(1, len(number)):], 36, 64)
	if err != nil || !whole {
		return store.Age{}, fault.Invalid("next_token %.64q is not of this list: send the X-Nomad-NextToken of the page before", token)
	}
	return store.Age{Created: created, ID: id}, nil
}
