package main

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/sshure/sshure/internal/remote"
	"github.com/sshure/sshure/internal/textfile"
)

const maxScript = 16 << 20

// readScript returns the file of a --script flag as a POSIX sh script. A script
// whose #! line names another interpreter is fed to that one on a descriptor of
// its own, which needs no file on the host and leaves stdin free.
func readScript(path string) (string, error) {
	data, err := textfile.Read(path, maxScript)
	if err != nil {
		return "", badInput(err)
	}
	script := strings.ReplaceAll(string(data), "\r\n", "\n")
	if !strings.Contains(script, "\n") {
		script = strings.ReplaceAll(script, "\r", "\n")
	}
	if before, _, found := strings.Cut(script, "\x00"); found {
		return "", badInput(fmt.Errorf("%s:%d: a script cannot hold a NUL byte", path, 1+strings.Count(before, "\n")))
	}
	if strings.TrimSpace(script) == "" {
		return "", badInput(fmt.Errorf("%s: the script is empty", path))
	}
	first, _, _ := strings.Cut(script, "\n")
	interpreter, named := strings.CutPrefix(first, "#!")
	words := strings.Fields(interpreter)
	if !named || len(words) == 0 || len(words) == 1 && words[0] == "/bin/sh" {
		return script, nil
	}
	end := rand.Text()
	return fmt.Sprintf("exec %s /dev/fd/9 \"$@\" 9<<'%s'\n%s\n%[2]s\n", remote.Quote(words...), end, strings.TrimSuffix(script, "\n")), nil
}
