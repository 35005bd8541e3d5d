package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"

	"caravan/internal/base/cloud"
)

func gce() provider {
	return provider{"tag_value label_key label_value project_name zone_pattern credentials_file", checkGCE, findInGCE}
}

func checkGCE(s settings) error {
	if _, err := zonePattern(s); err != nil {
		return fmt.Errorf("needs a regular expression as zone_pattern: %w", err)
	}
	if (s["label_key"] == "") != (s["label_value"] == "") || s["tag_value"]+s["label_key"] == "" {
		return errors.New("needs tag_value, or label_key and label_value")
	}
	return nil
}

// zonePattern matches a whole name, as Google's own filters do.
func zonePattern(s settings) (*regexp.Regexp, error) {
	return regexp.Compile("^(?:" + cmp.Or(s["zone_pattern"], ".*") + ")$")
}

type gceInstance struct {
	Status            string
	Tags              struct{ Items []string }
	Labels            map[string]string
	NetworkInterfaces []struct{ NetworkIP string }
}

func (i gceInstance) matches(s settings) bool {
	return i.Status == "RUNNING" && len(i.NetworkInterfaces) > 0 &&
		(s["tag_value"] == "" || slices.Contains(i.Tags.Items, s["tag_value"])) && i.Labels[s["label_key"]] == s["label_value"]
}

// findInGCE calls instances.aggregatedList, which covers all zones.
func findInGCE(ctx context.Context, s settings) (found []string, err error) {
	project := s["project_name"]
	if project == "" {
		own, err := cloud.GoogleMetadata(ctx, "project/project-id")
		if err != nil {
			return nil, fmt.Errorf("give project_name=, since the machine's is not known: %w", err)
		}
		project = string(own)
	}
	token, err := cloud.FindGoogleToken(ctx, s["credentials_file"], cloud.GoogleComputeRead)
	if err != nil {
		return nil, err
	}
	zones, _ := zonePattern(s) // checkGCE has seen it
	list := cmp.Or(s["endpoint"], "https://compute.googleapis.com") + "/compute/v1/projects/" + url.PathEscape(project) +
		"/aggregated/instances?returnPartialSuccess=true" // a zone that is down must not hide the others
	err = eachPage(list, func(target string) (string, error) {
		var page struct {
			Items         map[string]struct{ Instances []gceInstance }
			NextPageToken string
		}
		if err := getJSON(ctx, target, token, &page); err != nil {
			return "", fmt.Errorf("compute.instances.list in project %s: %w", project, err)
		}
		for scope, zone := range page.Items {
			for _, instance := range zone.Instances {
				if zones.MatchString(path.Base(scope)) && instance.matches(s) {
					found = append(found, instance.NetworkInterfaces[0].NetworkIP)
				}
			}
		}
		if page.NextPageToken == "" {
			return "", nil
		}
		return list + "&pageToken=" + url.QueryEscape(page.NextPageToken), nil
	})
	return found, err
}
