package rke

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/moby/moby/client"

	"github.com/sshure/sshure/internal/durable"
)

// downloadOnce brings the snapshot home unless another node's copy is there. It
// returns the local path if this node's was taken.
func (s *saver) downloadOnce(ctx context.Context, id string) (string, error) {
	s.downloading.Lock()
	defer s.downloading.Unlock()
	if s.Download == "" || s.downloaded {
		return "", nil
	}
	local := filepath.Join(s.Download, s.Name+".zip")
	if err := s.download(ctx, id, local); err != nil {
		return "", fmt.Errorf("the snapshot is saved, but was not downloaded: %w", err)
	}
	s.downloaded = true
	return local, nil
}

// download replaces local only with a copy that has passed verify.
func (s *saver) download(ctx context.Context, id, local string) error {
	from, err := s.docker.CopyFromContainer(ctx, id, client.CopyFromContainerOptions{SourcePath: "/backup/" + s.Name + ".zip"})
	if err != nil {
		return err
	}
	defer from.Content.Close()
	archive := tar.NewReader(from.Content)
	if _, err := archive.Next(); err != nil {
		return err
	}
	part, err := os.CreateTemp(s.Download, ".part-*")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	size, err := io.Copy(part, archive)
	if err == nil {
		err = verify(part, size, s.Name, s.state)
	}
	if err := errors.Join(err, part.Sync(), part.Close()); err != nil {
		return err
	}
	if err := os.Rename(part.Name(), local); err != nil {
		return err
	}
	return durable.SyncDir(s.Download)
}

// verify checks that a zip holds the snapshot called name, whole, and state
// unless that is nil.
func verify(file io.ReaderAt, size int64, name string, state []byte) error {
	archive, err := zip.NewReader(file, size)
	// RKE's tool gives its entries absolute names, of which we make no paths.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	read := func(name string, check func(r io.Reader, size int64) error) error {
		for _, entry := range archive.File {
			if path.Base(entry.Name) == name {
				r, err := entry.Open()
				if err != nil {
					return err
				}
				defer r.Close()
				return check(r, int64(entry.UncompressedSize64))
			}
		}
		return fmt.Errorf("the archive lacks %s", name)
	}
	if err := read(name, verifyDatabase); err != nil || state == nil {
		return err
	}
	return read(name+".rkestate", func(r io.Reader, _ int64) error { return expect(r, state, "the state file in it differs from ours") })
}

// verifyDatabase checks the SHA-256 that etcd appends to a snapshot.
func verifyDatabase(r io.Reader, size int64) error {
	if size <= sha256.Size {
		return errors.New("etcd's database in it is empty")
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, r, size-sha256.Size); err != nil {
		return err
	}
	return expect(r, hash.Sum(nil), "etcd's database in it does not match its checksum")
}

// expect checks that want is all that is left in r.
func expect(r io.Reader, want []byte, otherwise string) error {
	got, err := io.ReadAll(io.LimitReader(r, int64(len(want))+1))
	if err == nil && !bytes.Equal(got, want) {
		return errors.New(otherwise)
	}
	return err
}
