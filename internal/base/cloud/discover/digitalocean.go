package discover

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
)

func digitalOcean() provider {
	check := func(s settings) error { return s.need("tag_name", "api_token") }
	return provider{"tag_name api_token region", check, findInDigitalOcean}
}

type dropletPage struct {
	Droplets []struct {
		Region   struct{ Slug string }
		Networks struct {
			V4 []struct {
				Type    string
				Address string `json:"ip_address"`
			}
		}
	}
	Links struct{ Pages struct{ Next string } }
}

// findInDigitalOcean lists the droplets that have the tag.
func findInDigitalOcean(ctx context.Context, s settings) (found []string, err error) {
	list := cmp.Or(s["endpoint"], "https://api.digitalocean.com") + "/v2/droplets?per_page=200&tag_name=" + url.QueryEscape(s["tag_name"])
	pages := 1
	err = eachPage(list, func(target string) (string, error) {
		var page dropletPage
		if err := getJSON(ctx, target, s["api_token"], &page); err != nil {
			return "", fmt.Errorf("list the droplets: %w", err)
		}
		for _, droplet := range page.Droplets {
			for _, network := range droplet.Networks.V4 {
				if network.Type == "private" && cmp.Or(s["region"], droplet.Region.Slug) == droplet.Region.Slug {
					found = append(found, network.Address)
				}
			}
		}
		if page.Links.Pages.Next == "" {
			return "", nil
		}
		pages++
		return fmt.Sprintf("%s&page=%d", list, pages), nil
	})
	return found, err
}
