package master

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Find returns the first ssh on PATH that is not sshure behind a link of that
// name.
func Find() (string, error) {
	executable, _ := os.Executable()
	self, _ := os.Stat(executable)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "ssh"))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		info, _ := os.Stat(path)
		target, _ := filepath.EvalSymlinks(path)
		if !os.SameFile(info, self) && !strings.HasPrefix(filepath.Base(target), "sshure") {
			return path, nil
		}
	}
	return "", errors.New("OpenSSH's ssh is not on PATH")
}
