// Package vault tests --state vault://, through the built binary against real
// Vault and sshd.
package vault

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/internal/testvault"
	"github.com/sshure/sshure/sshuretest"
)

const keyFile = "/home/alice/.ssh/authorized_keys"

// newController returns an empty home whose state is in Vault.
func newController(t *testing.T, port int, token string) *sshuretest.Home {
	home := sshuretest.NewHome(t)
	home.Setenv("SSHURE_STATE", "vault://secret/sshure")
	home.Setenv("VAULT_ADDR", fmt.Sprint("http://127.0.0.1:", port))
	home.Setenv("VAULT_TOKEN", token)
	home.Setenv("TMPDIR", home.Dir)
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holdsNoPrivateKey(t *testing.T, dir string) {
	t.Helper()
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), "PRIVATE KEY") {
				t.Errorf("%s holds a private key", path)
			}
		}
		return err
	}))
}

func TestFolderMovesInAndOut(t *testing.T) {
	t.Parallel()
	server, host := testvault.Start(t), sshuretest.NewSSHD(t, sshuretest.Config{})
	laptop, job := sshuretest.NewHome(t), newController(t, server.Port, "")
	laptop.Add("web", host)
	job.Add("web", host)
	job.WriteFile(".vault-token", server.Issue("least", testvault.LeastPolicy)+"\n")

	testbin.OK(t, laptop, "adopt", "--retire", "web")
	testbin.OK(t, job, "state import", laptop.State)
	testbin.OK(t, job, "rotate", "web")
	testbin.OK(t, job, "ssh", "web", "true")
	if out := testbin.OK(t, job, "keys", "--json").Stdout; !strings.Contains(out, "vault://secret/sshure/hosts/") || strings.Contains(out, "PRIVATE") {
		t.Error(out)
	}
	holdsNoPrivateKey(t, job.Dir)

	testbin.OK(t, job, "state export", job.State)
	job.Prepend("Include " + job.State + "/ssh_config")
	if result := job.SSH("web", "true"); result.Code != 0 {
		t.Error(result)
	}
}

func TestTroubleStopsTheWorkBeforeAnyHostChanges(t *testing.T) {
	t.Parallel()
	server, host := testvault.Start(t), sshuretest.NewSSHD(t, sshuretest.Config{})
	before := host.ReadFile(keyFile)
	fails := func(want string, port int, token string, flags ...string) {
		t.Helper()
		home := newController(t, port, token)
		home.Add("web", host)
		result := testbin.Run(t, home, "adopt", append(flags, "--retire", "web")...)
		if result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, want) || len(token) > 4 && strings.Contains(result.String(), token) {
			t.Errorf("want %q, got %v", want, result)
		}
		if after := host.ReadFile(keyFile); after != before {
			t.Fatalf("%s: the host has changed:\n%s", want, after)
		}
	}
	without := func(name, text string) string {
		return server.Issue(name, strings.Replace(testvault.LeastPolicy, text, "", 1))
	}

	fails("Vault is unreachable", sshuretest.FreePort(t), "root")
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	var proxyPort int
	_, _ = fmt.Sscanf(proxy.URL, "http://127.0.0.1:%d", &proxyPort)
	fails("status 404", proxyPort, "root")

	ended := server.Issue("least", testvault.LeastPolicy)
	must(t, server.Auth().Token().RevokeTree(ended))
	fails("missing, expired or not valid", server.Port, ended)
	fails("missing, expired or not valid", server.Port, "")
	fails("may not read secret/data/sshure/hosts/", server.Port, without("no-read", `"read", `))
	fails("may not write secret/data/sshure/", server.Port, without("no-create", `"create", `))
	fails("may not update secret/data/sshure/hosts/", server.Port, without("no-update", `, "update"`))
	fails("may not list secret/metadata/sshure/hosts/", server.Port, without("no-list", `"list"`))
	fails("secret/sshure", server.Port, server.Issue("nothing", `path "other/*" { capabilities = ["read"] }`))
	fails("not a path in a KV version 2 engine", server.Port, "root", "--state", "vault://cubbyhole/sshure")
	fails("typo/sshure", server.Port, "root", "--state", "vault://typo/sshure")
	fails("vault://MOUNT/PATH", server.Port, "root", "--state", "vault://secret")

	home := newController(t, server.Port, "root")
	home.Add("web", host)
	testbin.OK(t, home, "adopt", "web")
	before = host.ReadFile(keyFile)
	list, err := server.Logical().List("secret/metadata/sshure/hosts")
	must(t, err)
	must(t, server.KVv2("secret").Delete(t.Context(), fmt.Sprint("sshure/hosts/", list.Data["keys"].([]any)[0])))
	fails("vault kv undelete", server.Port, "root")

	must(t, server.Sys().Seal())
	fails("Vault is sealed", server.Port, "root")
}

func TestLostAnswersDoNotFailARotation(t *testing.T) {
	t.Parallel()
	server, host := testvault.Start(t), sshuretest.NewSSHD(t, sshuretest.Config{})
	target, err := url.Parse(server.Address())
	must(t, err)
	lossy := httputil.NewSingleHostReverseProxy(target)
	lossy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPut && r.StatusCode == http.StatusOK && strings.Contains(r.Request.URL.Path, "/hosts/") {
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	proxy := httptest.NewServer(lossy)
	defer proxy.Close()
	job := newController(t, proxy.Listener.Addr().(*net.TCPAddr).Port, "root")
	job.Add("web", host)
	testbin.OK(t, job, "adopt", "--retire", "web")
	testbin.OK(t, job, "rotate", "web")
	if keys := host.ReadFile(keyFile); strings.Count(keys, "\n") != 1 {
		t.Errorf("the host has:\n%s", keys)
	}
	testbin.OK(t, job, "run", "web", "--", "true")
}
