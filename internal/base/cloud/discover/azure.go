package discover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"caravan/internal/base/cloud"
)

func azure() provider {
	return provider{
		"tag_name tag_value resource_group vm_scale_set subscription_id tenant_id client_id secret_access_key", checkAzure, findInAzure,
	}
}

// azureSetting reads a key, or else the variable that Terraform or Azure's SDK has for it.
func azureSetting(s settings, key, variable string) string {
	return cmp.Or(s[key], os.Getenv("ARM_"+variable), os.Getenv("AZURE_"+variable))
}

func checkAzure(s settings) error {
	byTag, bySet := s["tag_name"]+s["tag_value"] != "", s["resource_group"]+s["vm_scale_set"] != ""
	switch {
	case byTag == bySet:
		return errors.New("needs either tag_name and tag_value, or resource_group and vm_scale_set")
	case byTag:
		return s.need("tag_name", "tag_value")
	}
	return s.need("resource_group", "vm_scale_set")
}

type azurePage struct {
	NextLink string
	Value    []struct {
		Tags       map[string]string
		Properties struct {
			IPConfigurations []struct {
				Properties struct{ PrivateIPAddress string }
			}
		}
	}
}

// findInAzure lists the network interfaces of a subscription, or of one scale set.
func findInAzure(ctx context.Context, s settings) (found []string, err error) {
	subscription := azureSetting(s, "subscription_id", "SUBSCRIPTION_ID")
	if subscription == "" {
		return nil, errors.New("give subscription_id=, or set ARM_SUBSCRIPTION_ID")
	}
	endpoint := strings.TrimSuffix(cmp.Or(s["endpoint"], "https://management.azure.com"), "/")
	token, err := azureToken(ctx, s, endpoint)
	if err != nil {
		return nil, err
	}
	list := "/providers/Microsoft.Network/networkInterfaces?api-version=2023-09-01"
	if s["vm_scale_set"] != "" {
		list = "/resourceGroups/" + url.PathEscape(s["resource_group"]) + "/providers/microsoft.Compute/virtualMachineScaleSets/" +
			url.PathEscape(s["vm_scale_set"]) + "/networkInterfaces?api-version=2018-10-01"
	}
	err = eachPage(endpoint+"/subscriptions/"+url.PathEscape(subscription)+list, func(target string) (string, error) {
		var page azurePage
		if err := getJSON(ctx, target, token, &page); err != nil {
			return "", fmt.Errorf("list the network interfaces: %w", err)
		}
		for _, card := range page.Value {
			if s["vm_scale_set"] == "" && !hasAzureTag(card.Tags, s["tag_name"], s["tag_value"]) {
				continue
			}
			for _, address := range card.Properties.IPConfigurations {
				found = append(found, address.Properties.PrivateIPAddress)
			}
		}
		return sameSite(target, page.NextLink)
	})
	return found, err
}

// hasAzureTag compares as Azure does: a name in any case, and a value exactly.
func hasAzureTag(tags map[string]string, name, value string) bool {
	for has, is := range tags {
		if strings.EqualFold(has, name) && is == value {
			return true
		}
	}
	return false
}

// azureToken logs in as a service principal if there is a secret, and otherwise as the machine.
func azureToken(ctx context.Context, s settings, resource string) (string, error) {
	client, secret := azureSetting(s, "client_id", "CLIENT_ID"), azureSetting(s, "secret_access_key", "CLIENT_SECRET")
	if secret == "" {
		return azureMachineToken(ctx, client, resource)
	}
	tenant := azureSetting(s, "tenant_id", "TENANT_ID")
	if tenant == "" || client == "" {
		return "", errors.New("a secret_access_key needs tenant_id= and client_id=")
	}
	authority := strings.TrimSuffix(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
	granted, err := (&clientcredentials.Config{
		ClientID: client, ClientSecret: secret, Scopes: []string{resource + "/.default"},
		TokenURL: authority + "/" + url.PathEscape(tenant) + "/oauth2/v2.0/token", AuthStyle: oauth2.AuthStyleInParams,
	}).Token(ctx)
	if err != nil {
		return "", fmt.Errorf("log in to Azure: %w", err)
	}
	return granted.AccessToken, nil
}

// azureMachineToken uses the managed identity. Client chooses one of several.
func azureMachineToken(ctx context.Context, client, resource string) (string, error) {
	query := url.Values{"api-version": {"2018-02-01"}, "resource": {resource + "/"}}
	if client != "" {
		query.Set("client_id", client)
	}
	host := strings.TrimSuffix(cmp.Or(os.Getenv("AZURE_POD_IDENTITY_AUTHORITY_HOST"), "http://169.254.169.254"), "/")
	answer, err := cloud.Metadata(ctx, http.MethodGet, host+"/metadata/identity/oauth2/token?"+query.Encode(), "Metadata", "true")
	var granted struct {
		Token string `json:"access_token"`
	}
	if err == nil {
		err = json.Unmarshal(answer, &granted)
	}
	if err != nil {
		return "", fmt.Errorf("give the machine a managed identity, or give secret_access_key=: %w", err)
	}
	return granted.Token, nil
}
