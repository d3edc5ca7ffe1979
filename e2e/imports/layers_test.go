package imports

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// A place is where docs/architecture.md puts a package.
type place struct {
	name  string // as the table has it
	layer string
	depth int
}

type table map[string]place

func readTable(t *testing.T, tree fs.FS) table {
	text, err := fs.ReadFile(tree, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(text), "\n## ")
	places := table{}
	for depth, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (.+) \|$`).FindAllStringSubmatch(head, -1) {
		names := regexp.MustCompile(`\(.*?\)`).ReplaceAllString(row[2], "")
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(names, -1) {
			if _, err := fs.Stat(tree, name[1]); err != nil {
				t.Errorf("docs/architecture.md: %v", err)
			}
			places[name[1]] = place{name[1], row[1], depth}
		}
	}
	return places
}

// find returns the place of dir, or of the folder above it. The root has none below it.
func (places table) find(dir string) (place, bool) {
	for {
		p, ok := places[dir]
		if dir = path.Dir(dir); ok || dir == "." {
			return p, ok
		}
	}
}

func (from place) mayImport(to place) bool {
	apart := from.layer == "Front ends" || from.layer == "Integrations" || from.layer == "Jobs"
	return from == to || to.depth > from.depth || to.depth == from.depth && !apart
}

// The files are parsed, so that those of every system and of both modules count.
func TestImportsPointDownward(t *testing.T) {
	tree := os.DirFS("../..")
	places, seen := readTable(t, tree), 0
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git" || name == "dist":
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		from, ok := places.find(path.Dir(name))
		if !ok {
			t.Errorf("docs/architecture.md has no layer for %s", name)
			return nil
		}
		source, _ := fs.ReadFile(tree, name) // an empty file does not parse
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if dir, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				seen++
				if to, ok := places.find(path.Join(".", dir)); ok && !from.mayImport(to) {
					t.Errorf("%s (%s) imports %s (%s)", name, from.layer, to.name, to.layer)
				}
			}
		}
		return nil
	})
	if err != nil || seen == 0 {
		t.Fatalf("after %d imports: %v", seen, err)
	}
}
