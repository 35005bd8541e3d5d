package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"caravan/internal/base/cloud"
	"caravan/internal/spec/config"
)

// uploadTimeout ends an upload that has stalled, so that later snapshots are still taken.
const uploadTimeout = 30 * time.Minute

// upload copies a scheduled snapshot to the bucket, into a folder of the region's name, and removes the oldest there.
func (s *Server) upload(file string) error {
	ctx, cancel := context.WithTimeout(s.ctx, uploadTimeout)
	defer cancel()
	settings := s.options.Config.Server.Snapshot
	bucket, err := openBucket(ctx, settings.S3)
	if err != nil {
		return fmt.Errorf("find the keys for S3: %w", err)
	}
	folder := strings.TrimPrefix(path.Join(cmp.Or(settings.S3.KeyPrefix, "caravan-snapshots"), s.options.Config.Region), "/") + "/"
	if err := putFile(ctx, bucket, folder+filepath.Base(file), file, settings.S3); err != nil {
		return fmt.Errorf("it is on this server's disk, and not in S3: %w", err)
	}
	if settings.Retain <= 0 {
		return nil
	}
	return pruneBucket(ctx, bucket, folder, settings.Retain)
}

func openBucket(ctx context.Context, s3 *config.SnapshotS3) (bucket *cloud.S3, err error) {
	bucket = &cloud.S3{
		Bucket: s3.Bucket, Endpoint: s3.Endpoint, Region: s3.Region,
		Keys: cloud.AWSKeys{AccessKeyID: s3.AccessKeyID, SecretAccessKey: s3.SecretAccessKey},
	}
	if s3.AccessKeyID == "" {
		bucket.Keys, err = cloud.FindAWSKeys(ctx, "")
	}
	return bucket, err
}

func putFile(ctx context.Context, bucket *cloud.S3, key, name string, s3 *config.SnapshotS3) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	const encryption = "X-Amz-Server-Side-Encryption"
	header := http.Header{}
	if s3.KMSKey != "" {
		header.Set(encryption, "aws:kms")
		header.Set(encryption+"-Aws-Kms-Key-Id", s3.KMSKey)
	} else if s3.ServerSideEncryption {
		header.Set(encryption, "AES256")
	}
	return bucket.Put(ctx, key, io.NewSectionReader(file, 0, info.Size()), header)
}

// pruneBucket leaves alone whatever is not named as a scheduled snapshot is.
func pruneBucket(ctx context.Context, bucket *cloud.S3, folder string, retain int) error {
	var saved []string
	for object, err := range bucket.List(ctx, folder+"caravan-") {
		if err != nil {
			return fmt.Errorf("it is in S3, and the older ones cannot be listed: %w", err)
		}
		if isOurs, _ := path.Match("caravan-*Z.snap", strings.TrimPrefix(object.Key, folder)); isOurs {
			saved = append(saved, object.Key)
		}
	}
	slices.Sort(saved)
	for _, key := range saved[:max(0, len(saved)-retain)] {
		if err := bucket.Delete(ctx, key); err != nil {
			return fmt.Errorf("it is in S3, and an older one cannot be removed: %w", err)
		}
	}
	return nil
}
