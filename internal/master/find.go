package master

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// Find returns the first ssh on PATH that is not sshure under that name.
func Find() (string, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, "ssh")); err == nil && filepath.IsAbs(path) && !isSshure(path) {
			return path, nil
		}
	}
	return "", errors.New("OpenSSH's ssh is not on PATH")
}

// namesSshure matches a program of that name, and no folder of it.
var namesSshure = regexp.MustCompile(`sshure[^/\s]*(\s|$)`)

// isSshure knows a link to any version of it, a copy, and a script that wraps it.
func isSshure(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := buildinfo.Read(file); err == nil {
		return info.Main.Path == "github.com/sshure/sshure"
	}
	start, _ := io.ReadAll(io.LimitReader(file, 4096))
	return bytes.HasPrefix(start, []byte("#!")) && namesSshure.Match(start)
}
