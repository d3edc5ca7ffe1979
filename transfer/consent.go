package transfer

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// checkMeant fails unless the caller of a pull can have meant from to be copied to to.
//
// Only the host can say whether src is a file or a tree. A file gets one name in a
// folder, but a tree gets any names that the host likes. So a host must not pass a
// tree off for the file that was meant where names carry power: where the caller
// works, lives or keeps keys.
func checkMeant(src string, from, to *tree) error {
	// "~" ends in a name that the host supplies.
	base := path.Base(src)
	spelledAsFolder := strings.HasSuffix(src, "/") || base == "." || base == ".." || src == "~"
	if spelledAsFolder && !from.isDir() {
		return fmt.Errorf("%s is not a folder", src)
	}
	if spelledAsFolder || !from.isDir() || !to.isDir() {
		return nil
	}
	home, _ := os.UserHomeDir()
	holds := func(folder string) bool { return strings.HasPrefix(folder+"/", strings.TrimSuffix(to.real, "/")+"/") }
	if !slices.ContainsFunc(append([]string{realLocal("."), realLocal(home)}, to.ownKeys...), holds) {
		return nil
	}
	names, err := namesIn(to.root)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return !stageName.MatchString(name) }) {
		return err
	}
	return fmt.Errorf("the host says that %[1]s is a folder, and %[2]s holds your own files; to mix its contents with them, spell it %[1]s/", src, to.root)
}
