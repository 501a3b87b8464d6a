package hetzner

import (
	"errors"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

const pageSize = 50

// readPages returns a whole list or an error, and how many requests it made. The SDK's own paging takes a short page for the last.
func readPages[T any](list func(hcloud.ListOpts) ([]*T, *hcloud.Response, error)) (all []*T, requests int, _ error) {
	for number := 1; ; number++ {
		items, response, err := list(hcloud.ListOpts{Page: number, PerPage: pageSize})
		if err != nil {
			return nil, number, err
		}
		page := response.Meta.Pagination
		if page == nil || page.PerPage <= 0 || page.Page != number {
			return nil, number, errors.New("the reply does not say which page it is")
		}
		due, more := len(items), page.NextPage > number
		switch {
		// The API may leave the total out.
		case page.TotalEntries > 0:
			due, more = min(max(page.TotalEntries-(number-1)*page.PerPage, 0), page.PerPage), number*page.PerPage < page.TotalEntries
		case more:
			due = page.PerPage
		}
		if len(items) != due {
			return nil, number, fmt.Errorf("page %d has %d entries, where %d were due", number, len(items), due)
		}
		if all = append(all, items...); !more {
			return all, number, nil
		}
	}
}
