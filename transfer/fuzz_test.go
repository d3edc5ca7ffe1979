package transfer

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// Whatever archive a host sends, only the planned files appear, and as plain files.
func FuzzUnpack(f *testing.F) {
	f.Add("./a", "./b", "./a", byte(tar.TypeLink), 0, byte(0))
	f.Add("./a", "./b", "", byte(tar.TypeReg), 600, byte(1))
	f.Add("a", "b", "../../x", byte(tar.TypeSymlink), 0, byte(0))
	f.Fuzz(func(t *testing.T, first, second, link string, kind byte, at int, flip byte) {
		// Headers are built, since random bytes would hardly ever pass their checksum.
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		_ = archive.WriteHeader(&tar.Header{Name: first, Size: 4})
		_, _ = archive.Write([]byte("text"))
		_ = archive.WriteHeader(&tar.Header{Name: second, Typeflag: kind, Linkname: link})
		if archive.Close() != nil {
			return
		}
		data.Bytes()[uint(at)%uint(data.Len())] ^= flip

		dir := t.TempDir()
		must(t, os.MkdirAll(dir+"/top/stage", 0o700))
		root, err := os.OpenRoot(dir + "/top")
		must(t, err)
		defer root.Close()
		run := []item{{from: "a", staged: "stage/a"}, {from: "b", staged: "stage/b"}}
		for i := range run {
			run[i].mode = 0o600
		}
		unpacked := new(shell).unpack(&data, &plan{meter: new(Meter)}, run, localFolder{root}) == nil

		files := 0
		must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			switch filepath.ToSlash(path[len(dir):]) {
			case "", "/top", "/top/stage":
			case "/top/stage/a", "/top/stage/b":
				if files++; !entry.Type().IsRegular() {
					t.Errorf("%s is %v", path, entry.Type())
				}
			default:
				t.Errorf("%s appeared", path)
			}
			return err
		}))
		if unpacked && files != len(run) {
			t.Errorf("success with %d of %d files", files, len(run))
		}
	})
}
