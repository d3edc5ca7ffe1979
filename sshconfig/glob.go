package sshconfig

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

// glob lists the paths that fit pattern, as OpenBSD's glob(3) does. filepath.Glob
// has other brackets, matches a leading dot, and reads ".." without following links.
func glob(pattern string) []string {
	paths := []string{""}
	for part := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(part, "/")
		var longer []string
		for _, dir := range paths {
			if !strings.ContainsAny(name, `*?[\`) {
				longer = append(longer, dir+part)
				continue
			}
			for _, entry := range entriesLike(dir, name) {
				longer = append(longer, dir+entry+part[len(name):])
			}
		}
		paths = longer
	}
	slices.Sort(paths)
	return slices.DeleteFunc(paths, func(path string) bool { _, err := os.Lstat(path); return err != nil })
}

// globToken matches an escaped character, a pair of brackets, or any other character.
var globToken = regexp.MustCompile(`\\.|\[!?(\[:\w+:]|.)(\[:\w+:]|[^]])*]|.`)

func entriesLike(dir, pattern string) (names []string) {
	like, err := regexp.Compile("(?s)^" + globToken.ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case token == "*":
			return ".*"
		case token == "?":
			return "."
		case token[0] == '[' && len(token) > 1:
			return strings.NewReplacer("[!", "[^", "^", `\^`).Replace(token)
		}
		return regexp.QuoteMeta(strings.TrimPrefix(token[:1], `\`) + token[1:])
	}) + "$")
	entries, _ := os.ReadDir(dir) // ssh passes over a folder that it cannot read.
	for _, entry := range entries {
		// Only a dot matches a leading dot, which keeps editors' swap files out.
		if name := entry.Name(); err == nil && like.MatchString(name) && (name[0] != '.' || strings.HasPrefix(strings.TrimPrefix(pattern, `\`), ".")) {
			names = append(names, name)
		}
	}
	return names
}
