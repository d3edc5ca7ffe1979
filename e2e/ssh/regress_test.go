package ssh_test

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

//go:embed regress.sh
var regressScript string

// OpenSSH's own tests, from Debian's openssh-tests, run with sshure as the
// client. SSHURE_TEST_REGRESS names others, which may use the system's ssh.
func TestOpenSSHRegress(t *testing.T) {
	t.Parallel()
	chosen := os.Getenv("SSHURE_TEST_REGRESS")
	host, dir := sshuretest.NewSSHD(t, sshuretest.Config{}), sshuretest.TempDir(t)
	copyBinary(t, dir)
	run := func(t *testing.T, name string) (calls string) {
		port := fmt.Sprint(sshuretest.FreePort(t))
		if name == "sshfp-connect" {
			withDNS(t, host, regressRecords(host))
		}
		result := sshuretest.Run(t, host.Command("sh", "-c", regressScript, "regress", dir, name, port))
		if result.Code != 0 || strings.Contains(strings.ToUpper(result.Stdout), "SKIPPED") {
			log, _ := os.ReadFile(filepath.Join(dir, port, "failed-ssh.log"))
			t.Errorf("%v\n%.4000s", result, log)
		}
		text, _ := os.ReadFile(filepath.Join(dir, port, "calls"))
		return string(text)
	}
	run(t, "keys")

	// The usual ones mostly sleep, so they all run at once. Others share fixed ports.
	var all sync.WaitGroup
	for name := range strings.FieldsSeq(cmp.Or(chosen, "connect exit-status stderr-data banner brokenkeys cert-file multipubkey")) {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				if calls := run(t, name); calls != "" && chosen == "" {
					t.Errorf("the system's ssh was called:\n%s", calls)
				} else if calls != "" {
					t.Logf("%d calls of the system's ssh:\n%.1500s", strings.Count(calls, "\n"), calls)
				}
			})
		})
		if chosen != "" {
			all.Wait()
		}
	}
	all.Wait()
}
