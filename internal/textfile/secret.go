package textfile

import (
	"fmt"
	"strings"
)

// Secret returns the first line of the file at path, without its line ending.
// Spaces count, since a password may have them. An empty line is an error.
func Secret(path string) (string, error) {
	text, err := Read(path, 1<<20)
	if err != nil {
		return "", err
	}
	line, _, _ := strings.Cut(strings.ReplaceAll(string(text), "\r", "\n"), "\n")
	if line == "" {
		return "", fmt.Errorf("%s:1: the first line, which should hold the password, is empty", path)
	}
	return line, nil
}
