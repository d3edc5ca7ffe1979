package rke

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"slices"
	"testing"
)

// An archive from a node passes only if it holds our state and a whole database.
func FuzzVerify(f *testing.F) {
	database, state := []byte("etcd's pages"), []byte(`{"desiredState":{}}`)
	sum := sha256.Sum256(database)
	var seed bytes.Buffer
	archive := zip.NewWriter(&seed)
	for i, content := range [][]byte{slices.Concat(database, sum[:]), state} {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: []string{"/backup/daily", "/etc/kubernetes/daily.rkestate"}[i]})
		if err != nil {
			f.Fatal(err)
		}
		_, _ = entry.Write(content)
	}
	if err := archive.Close(); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		err := verify(bytes.NewReader(data), int64(len(data)), "daily", state)
		if err != nil && bytes.Equal(data, seed.Bytes()) {
			t.Errorf("a whole archive was refused: %v", err)
		}
		// The seed's entries are not compressed, so they show.
		if err == nil && (!bytes.Contains(data, database) || !bytes.Contains(data, state)) {
			t.Errorf("%q passed", data)
		}
	})
}
