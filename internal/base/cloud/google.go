package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/oauth2/google"

	"caravan/internal/base/textfile"
)

// Scopes of Google's APIs.
const (
	GoogleComputeRead = "https://www.googleapis.com/auth/compute.readonly"
	GoogleStorageRead = "https://www.googleapis.com/auth/devstorage.read_only"
)

// FindGoogleToken returns an access token as Google's own tools would find one: by the credentials file that is given,
// by that of GOOGLE_APPLICATION_CREDENTIALS or of gcloud, or else as the machine's service account. File may be empty.
func FindGoogleToken(ctx context.Context, file, scope string) (string, error) {
	file = cmp.Or(file, os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), gcloudFile())
	if file == "" {
		token, err := GoogleMachineToken(ctx)
		if err != nil {
			return "", fmt.Errorf("found no Google credentials in GOOGLE_APPLICATION_CREDENTIALS or on the machine: %w", err)
		}
		return token, nil
	}
	text, err := textfile.Read(file)
	if err != nil {
		return "", fmt.Errorf("read the Google credentials: %w", err)
	}
	var head struct{ Type google.CredentialsType }
	if err := json.Unmarshal(text, &head); err != nil {
		return "", fmt.Errorf("%s is not a Google credentials file in JSON: %w", file, err)
	}
	// The file is the operator's, so it may be of any type.
	credentials, err := google.CredentialsFromJSONWithType(ctx, text, head.Type, scope)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	token, err := credentials.TokenSource.Token()
	if err != nil {
		return "", fmt.Errorf("log in to Google with %s: %w", file, err)
	}
	return token.AccessToken, nil
}

func gcloudFile() string {
	home, _ := os.UserHomeDir() // without one, there is no file
	path := filepath.Join(home, ".config", "gcloud", "application_default_credentials.json")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// GoogleMachineToken returns an access token of the machine's service account.
func GoogleMachineToken(ctx context.Context) (string, error) {
	answer, err := GoogleMetadata(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return "", err
	}
	var granted struct {
		Token string `json:"access_token"`
	}
	if json.Unmarshal(answer, &granted) != nil || granted.Token == "" {
		return "", errors.New("the metadata service gave no access token")
	}
	return granted.Token, nil
}

// GoogleMetadata reads a path of the machine's metadata, such as "project/project-id".
func GoogleMetadata(ctx context.Context, path string) ([]byte, error) {
	host := cmp.Or(os.Getenv("GCE_METADATA_HOST"), "169.254.169.254")
	return Metadata(ctx, http.MethodGet, "http://"+host+"/computeMetadata/v1/"+path, "Metadata-Flavor", "Google")
}
