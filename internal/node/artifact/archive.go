//go:build linux

package artifact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// archiveFormat returns how a file is packed, by its name or the archive option, or "" if it is not.
func archiveFormat(name, option string) (string, error) {
	formats := []string{"tar.gz", "tar.bz2", "tar.xz", "tar.zst", "tgz", "tbz2", "txz", "tzst", "tar", "zip", "gz", "bz2", "xz", "zst"}
	switch wanted, err := strconv.ParseBool(option); {
	case slices.Contains(formats, option):
		return option, nil
	case err == nil && !wanted:
		return "", nil
	case err != nil && option != "":
		return "", fmt.Errorf("the option archive = %q is not false, nor one of %s", option, strings.Join(formats, ", "))
	}
	for _, format := range formats {
		if strings.HasSuffix(name, "."+format) {
			return format, nil
		}
	}
	return "", nil
}

// unpack writes a download's files. name is for one that is not an archive of several.
func unpack(ctx context.Context, packed *io.SectionReader, format, name string, into *folder) (err error) {
	if format == "zip" {
		return unpackZip(ctx, packed, into)
	}
	var plain io.Reader = bufio.NewReader(packed)
	switch {
	case strings.HasSuffix(format, "gz"):
		plain, err = gzip.NewReader(plain)
	case strings.HasSuffix(format, "bz2"):
		plain = bzip2.NewReader(plain)
	case strings.HasSuffix(format, "xz"):
		plain, err = xz.NewReader(plain)
	case strings.HasSuffix(format, "zst"):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1))
		if err == nil {
			defer decoder.Close()
			plain = decoder
		}
	}
	if err != nil {
		return errFormat(format, err)
	}
	if !strings.HasPrefix(format, "t") {
		return into.add(entry{name: name, mode: 0o644, content: plain})
	}
	for archive := tar.NewReader(plain); ctx.Err() == nil; {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return errFormat(format, err)
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := into.add(entry{name: header.Name, mode: header.FileInfo().Mode(), link: header.Linkname, content: archive}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func errFormat(format string, err error) error {
	return fmt.Errorf("it is not a valid .%s file (the option archive = false keeps it as it is): %w", format, err)
}

func unpackZip(ctx context.Context, packed *io.SectionReader, into *folder) error {
	archive, err := zip.NewReader(packed, packed.Size())
	if err != nil {
		return errFormat("zip", err)
	}
	for _, file := range archive.File {
		content, err := file.Open()
		if err != nil {
			return errFormat("zip", err)
		}
		e := entry{name: file.Name, mode: file.Mode(), content: content}
		if e.mode&fs.ModeSymlink != 0 {
			target, _ := io.ReadAll(io.LimitReader(content, 4096))
			e.link = string(target)
		}
		err = into.add(e)
		content.Close()
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}
