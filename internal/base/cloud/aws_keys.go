package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"caravan/internal/base/textfile"
)

// AWSKeys sign requests to AWS, or to a service that copies its protocol.
type AWSKeys struct {
	AccessKeyID     string `json:"AccessKeyId"`
	SecretAccessKey string
	// Token and Expiration belong to temporary keys.
	Token      string
	Expiration time.Time
}

// FindAWSKeys returns the keys that AWS's own tools would use: those of the environment, of a profile
// in the shared credentials file, of an ECS task's role, or of the machine's role. Profile may be empty.
func FindAWSKeys(ctx context.Context, profile string) (AWSKeys, error) {
	if id := os.Getenv("AWS_ACCESS_KEY_ID"); id != "" && profile == "" {
		return AWSKeys{AccessKeyID: id, SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), Token: os.Getenv("AWS_SESSION_TOKEN")}, nil
	}
	keys, err := profileKeys(cmp.Or(profile, os.Getenv("AWS_PROFILE")))
	if err != nil || keys.AccessKeyID != "" {
		return keys, err
	}
	keys, err = AWSRoleKeys(ctx)
	if err != nil {
		return keys, fmt.Errorf("found no AWS keys in AWS_ACCESS_KEY_ID, in the credentials file or in a role of the machine: %w", err)
	}
	return keys, nil
}

// profileKeys reads the shared credentials file. Only a profile that is named must be there.
func profileKeys(profile string) (keys AWSKeys, err error) {
	home, _ := os.UserHomeDir() // without one, there is no file
	path := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	text, err := textfile.Read(path)
	if err != nil && (profile != "" || !errors.Is(err, fs.ErrNotExist)) {
		return keys, fmt.Errorf("read the AWS credentials: %w", err)
	}
	fields := map[string]*string{
		"aws_access_key_id": &keys.AccessKeyID, "aws_secret_access_key": &keys.SecretAccessKey, "aws_session_token": &keys.Token,
	}
	section := ""
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if name, opens := strings.CutPrefix(line, "["); opens {
			section, _, _ = strings.Cut(name, "]")
		}
		name, value, _ := strings.Cut(line, "=")
		field := fields[strings.ToLower(strings.TrimSpace(name))]
		if field != nil && strings.TrimSpace(section) == cmp.Or(profile, "default") {
			*field = strings.TrimSpace(value)
		}
	}
	if profile != "" && keys.AccessKeyID == "" {
		return keys, fmt.Errorf("%s has no profile %q with an aws_access_key_id", path, profile)
	}
	return keys, nil
}

// AWSRoleKeys returns the temporary keys of the ECS task's role, or else of the machine's.
func AWSRoleKeys(ctx context.Context) (keys AWSKeys, err error) {
	var answer []byte
	if url := containerCredentialsURL(); url != "" {
		answer, err = containerCredentials(ctx, url)
	} else {
		answer, err = machineCredentials(ctx)
	}
	if err != nil {
		return keys, err
	}
	if json.Unmarshal(answer, &keys) != nil || keys.AccessKeyID == "" {
		return keys, errors.New("the metadata service gave no keys for the role: see that EC2 may assume it")
	}
	return keys, nil
}

func containerCredentialsURL() string {
	if path := os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		return "http://169.254.170.2" + path
	}
	return os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
}

func containerCredentials(ctx context.Context, url string) ([]byte, error) {
	token := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
	if path := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); path != "" {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		token = strings.TrimSpace(string(text))
	}
	if token == "" {
		return Metadata(ctx, http.MethodGet, url)
	}
	return Metadata(ctx, http.MethodGet, url, "Authorization", token)
}

func machineCredentials(ctx context.Context) ([]byte, error) {
	const roles = "iam/security-credentials/"
	role, err := ec2Metadata(ctx, roles)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		return nil, errors.New("the machine has no IAM role: attach an instance profile")
	} else if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(string(role), "\n")
	return ec2Metadata(ctx, roles+strings.TrimSpace(name))
}

// ec2Metadata reads a path by version 2 of the protocol, which every instance speaks.
func ec2Metadata(ctx context.Context, path string) ([]byte, error) {
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return nil, errors.New("AWS_EC2_METADATA_DISABLED is set")
	}
	base := strings.TrimSuffix(cmp.Or(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "http://169.254.169.254"), "/")
	token, err := Metadata(ctx, http.MethodPut, base+"/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "60")
	if err != nil {
		return nil, err
	}
	return Metadata(ctx, http.MethodGet, base+"/latest/meta-data/"+path, "X-aws-ec2-metadata-token", string(token))
}

// AWSRegionOfEnvironment returns the region that AWS's variables name, or "".
func AWSRegionOfEnvironment() string {
	return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

// FindAWSRegion returns the region of the environment, or else the machine's.
func FindAWSRegion(ctx context.Context) (string, error) {
	if region := AWSRegionOfEnvironment(); region != "" {
		return region, nil
	}
	region, err := ec2Metadata(ctx, "placement/region")
	return strings.TrimSpace(string(region)), err
}

// AWSEndpoint returns the URL of a service, such as "ec2", in a region.
func AWSEndpoint(service, region string) string {
	domain := "amazonaws.com"
	if strings.HasPrefix(region, "cn-") {
		domain += ".cn"
	}
	return cmp.Or(awsEndpointOfEnvironment(service), "https://"+service+"."+region+"."+domain)
}

func awsEndpointOfEnvironment(service string) string {
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_"+strings.ToUpper(service)), os.Getenv("AWS_ENDPOINT_URL"))
}
