package docs

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

// given is what a snippet may use without declaring it.
const given = `
var (
	ctx    context.Context
	client *sshure.Client
	conn   *sshure.Conn
	host   sshure.Host
	hosts  []sshure.Host
	work   func(context.Context, *sshure.Conn) (string, error)
	err    error
)
`

// readers matches the complaint about a name that stands for the reader's own code.
var readers = regexp.MustCompile(`^undefined: \w+$`)

// TestGoSnippetsCompile checks the types of each snippet against the packages.
func TestGoSnippetsCompile(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-export", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`,
		"context", "errors", "fmt", "strings", "testing", "time", "golang.org/x/crypto/ssh", "./...")
	list.Dir, list.Env = "../..", append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false")
	listed := sshuretest.Run(t, list)
	if listed.Code != 0 {
		t.Fatal(listed)
	}
	exports, imports := map[string]string{}, ""
	for line := range strings.Lines(listed.Stdout) {
		if path, file, _ := strings.Cut(strings.TrimSpace(line), " "); file != "" && !strings.Contains(path, "/internal/") {
			exports[path] = file
			imports += fmt.Sprintf("import %q\n", path)
		}
	}
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}

	checked := 0
	for path, page := range manual(t) {
		for _, snippet := range blocks(page, "go") {
			checked++
			code := strings.ReplaceAll(snippet, "{ ... }", "{}")
			if !strings.HasPrefix(code, "func ") {
				code = "func _() {\n" + code + "}"
			}
			file, err := parser.ParseFile(files, path, "package snippet\n"+imports+given+code, 0)
			if err != nil {
				t.Errorf("%v in\n%s", err, snippet)
				continue
			}
			config.Error = func(err error) {
				// A soft error is one such as a variable that is not used.
				if e, _ := errors.AsType[types.Error](err); !e.Soft && !readers.MatchString(e.Msg) {
					t.Errorf("%s: %s in\n%s", path, e.Msg, snippet)
				}
			}
			_, _ = config.Check("snippet", files, []*ast.File{file}, nil)
		}
	}
	if checked == 0 {
		t.Error("found no snippet")
	}
}
