// Package docs checks the manual and the help against the product.
package docs

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	block   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	span    = regexp.MustCompile("`[^`\n]*`")
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	root, checked := repository, 0
	err := fs.WalkDir(root, ".", func(page string, _ fs.DirEntry, err error) error {
		if page == ".git" || page == "dist" {
			return fs.SkipDir
		}
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(prose(t, root, page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			checked++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(root, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !hasAnchor(prose(t, root, target), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, match[1])
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Errorf("checked %d links: %v", checked, err)
	}
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, root fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	return block.ReplaceAllString(string(text), "")
}

func hasAnchor(text, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
