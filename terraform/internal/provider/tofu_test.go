package provider_test

import (
	"archive/zip"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
	"github.com/sshure/sshure/terraform/internal/provider"
)

var program = flag.String("program", "tofu", "OpenTofu, or the path of Terraform")

// TestMain lets OpenTofu start the test binary as either provider, through a link.
func TestMain(m *testing.M) {
	var err error
	switch filepath.Base(os.Args[0]) {
	case "terraform-provider-sshure":
		err = provider.Serve()
	case "terraform-provider-web":
		err = serveWeb()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// A project is a working folder for OpenTofu, which is also a client's home.
type project struct {
	*sshuretest.Home
	t testing.TB
	// settings are further lines of the provider block.
	settings string
}

func newProject(t testing.TB) *project {
	p := &project{Home: sshuretest.NewHome(t), t: t}
	p.Command(*program) // a run that does without it ends here, before the test starts goroutines
	plugins := filepath.Dir(p.WriteFile("plugins/.keep", ""))
	self, err := os.Executable()
	p.must(err)
	for _, name := range []string{"sshure", "web"} {
		p.must(os.Symlink(self, filepath.Join(plugins, "terraform-provider-"+name)))
	}
	p.Setenv("TF_CLI_CONFIG_FILE", p.WriteFile("tofurc", fmt.Sprintf("provider_installation {\n dev_overrides {\n\"sshure/sshure\" = %q\n\"sshure/web\" = %[1]q\n}\n}\n", plugins)))
	p.Setenv("TF_CLI_ARGS", "-no-color")
	p.Setenv("TF_INPUT", "0")
	p.Setenv("CHECKPOINT_DISABLE", "1") // Terraform would ask its maker for news
	p.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) write(format string, args ...any) {
	body := fmt.Sprintf(format, args...)
	providers := `sshure = { source = "sshure/sshure" }`
	if strings.Contains(body, `provider "web"`) {
		providers += "\n" + `web = { source = "sshure/web" }`
	}
	p.WriteFile("main.tf", fmt.Sprintf("terraform {\n required_providers {\n%s\n}\n}\nprovider \"sshure\" {\nconfig_file = %q\n%s\n}\n%s\n", providers, p.Config, p.settings, body))
}

// tofu runs a command that must end with status and print each of want.
func (p *project) tofu(command string, status int, want ...string) string {
	p.t.Helper()
	got := sshuretest.Run(p.t, p.Command(*program, strings.Fields(command)...))
	text := strings.Join(strings.Fields(got.Stdout+got.Stderr), " ")
	if got.Code != status {
		p.t.Fatalf("tofu %s should exit %d: %v", command, status, got)
	}
	for _, part := range want {
		if !strings.Contains(text, part) {
			p.t.Fatalf("tofu %s should print %q: %v", command, part, got)
		}
	}
	return text
}

const (
	apply   = "apply -auto-approve"
	destroy = "destroy -auto-approve"
	// plan exits 0 with nothing to do, and 2 with something.
	plan = "plan -detailed-exitcode"
)

// read returns a file of the project, or all the members of a saved plan.
func (p *project) read(name string) string {
	p.t.Helper()
	archive, err := zip.OpenReader(filepath.Join(p.Dir, name))
	if err != nil {
		data, err := os.ReadFile(filepath.Join(p.Dir, name))
		p.must(err)
		return string(data)
	}
	defer archive.Close()
	var all strings.Builder
	for _, member := range archive.File {
		r, err := member.Open()
		p.must(err)
		_, err = io.Copy(&all, r)
		p.must(err)
	}
	return all.String()
}
