//go:build !linux

package budget

import (
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// claim locks an empty file in the temporary folder. Where it cannot make one
// every claim succeeds, and each process paces itself.
func claim(name string) (free func(), ok bool) {
	lock := flock.New(filepath.Join(os.TempDir(), name))
	ok, err := lock.TryLock()
	return func() { _ = lock.Unlock() }, ok || err != nil
}
