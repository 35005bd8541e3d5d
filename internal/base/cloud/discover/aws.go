package discover

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"caravan/internal/base/cloud"
)

func aws() provider {
	return provider{"tag_key tag_value region addr_type access_key_id secret_access_key session_token service", checkAWS, findInEC2}
}

func checkAWS(s settings) error {
	switch {
	case !slices.Contains([]string{"", "ec2"}, s["service"]):
		return errors.New("looks only for service=ec2: use exec= for another")
	case !slices.Contains([]string{"", "private_v4", "public_v4", "public_v6"}, s["addr_type"]):
		return errors.New("takes addr_type=private_v4, public_v4 or public_v6")
	case (s["access_key_id"] == "") != (s["secret_access_key"] == ""):
		return errors.New("needs both access_key_id and secret_access_key, or neither")
	}
	return s.need("tag_key", "tag_value")
}

type ec2Page struct {
	XMLName   xml.Name `xml:"DescribeInstancesResponse"`
	NextToken string   `xml:"nextToken"`
	Instances []struct {
		Private string   `xml:"privateIpAddress"`
		Public  string   `xml:"ipAddress"`
		IPv6    []string `xml:"networkInterfaceSet>item>ipv6AddressesSet>item>ipv6Address"`
	} `xml:"reservationSet>item>instancesSet>item"`
}

// findInEC2 calls DescribeInstances, for the running instances that have the tag.
func findInEC2(ctx context.Context, s settings) (found []string, err error) {
	region := s["region"]
	if region == "" {
		region, err = cloud.FindAWSRegion(ctx)
		if err != nil {
			return nil, fmt.Errorf("give region=, since the machine's is not known: %w", err)
		}
	}
	keys := cloud.AWSKeys{AccessKeyID: s["access_key_id"], SecretAccessKey: s["secret_access_key"], Token: s["session_token"]}
	if keys.AccessKeyID == "" {
		keys, err = cloud.FindAWSKeys(ctx, "")
		if err != nil {
			return nil, err
		}
	}
	query := url.Values{
		"Action": {"DescribeInstances"}, "Version": {"2016-11-15"}, "MaxResults": {"1000"},
		"Filter.1.Name": {"tag:" + s["tag_key"]}, "Filter.1.Value.1": {s["tag_value"]},
		"Filter.2.Name": {"instance-state-name"}, "Filter.2.Value.1": {"running"},
	}
	err = eachPage("", func(token string) (string, error) {
		if token != "" {
			query.Set("NextToken", token)
		}
		page, err := describeInstances(ctx, cmp.Or(s["endpoint"], cloud.AWSEndpoint("ec2", region))+"?"+query.Encode(), region, keys)
		for _, instance := range page.Instances {
			switch s["addr_type"] {
			case "public_v4":
				found = append(found, instance.Public)
			case "public_v6":
				found = append(found, instance.IPv6...)
			default:
				found = append(found, instance.Private)
			}
		}
		return page.NextToken, err
	})
	return found, err
}

func describeInstances(ctx context.Context, target, region string, keys cloud.AWSKeys) (page ec2Page, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return page, err
	}
	keys.Sign(request, "ec2", region, cloud.HashOfNothing, time.Now())
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return page, fmt.Errorf("reach %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page, fmt.Errorf("ec2:DescribeInstances in %s: %w", region, cloud.AWSError(response))
	}
	return page, xml.NewDecoder(io.LimitReader(response.Body, maxPageBytes)).Decode(&page)
}
