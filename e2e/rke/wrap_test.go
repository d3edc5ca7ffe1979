package rke_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
)

func TestWrap(t *testing.T) {
	t.Parallel()
	n, rke := newNode(t), build(t, "rke")
	socket, err := net.Listen("unix", n.Path("/run/d.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	go func() {
		_ = http.Serve(socket, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the node's socket") }))
	}()
	n.Run("chmod 666 /run/d.sock")

	text := fmt.Sprintf("# mine\nbastion_host: {address: 127.0.0.1, port: %d, user: &user rke}\naddons: |-\n  ---\n  kind: Pod\nnodes:\n", n.Port) +
		strings.Replace(entry("n1", n.Port, "docker_socket: /run/d.sock"), "user: rke", "user: *user", 1)
	config := n.home.WriteFile("lab/my.yml", text)
	n.home.WriteFile("lab/my.rkestate", "old state")
	dir := filepath.Dir(config)
	folder := func(want string) map[string]string {
		t.Helper()
		entries, _ := os.ReadDir(dir)
		files, names := map[string]string{}, ""
		for _, entry := range entries {
			content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			files[entry.Name()], names = string(content), names+" "+entry.Name()
		}
		if names != " "+want || files["my.yml"] != text {
			t.Fatalf("want %s with my.yml as it was, got %q", want, files)
		}
		return files
	}

	if result := testbin.Run(t, n.home, "rke wrap", "--", rke, "--config", config, "up"); result.Code != 3 || result.Stdout != "the node's socket\n" {
		t.Fatal(result)
	}
	got := strings.Join(strings.Fields(folder("kube_config_my.yml my.rkestate my.yml")["my.rkestate"]), "")
	want := fmt.Sprintf(`{"desiredState":{"previous":"oldstate","rkeConfig":{"addons":"---\nkind:Pod",`+
		`"bastionHost":{"address":"127.0.0.1","port":"%d","user":"rke","sshKeyPath":"~/.ssh/id_rsa"},`+
		`"nodes":[{"address":"127.0.0.1","port":"%[1]d","user":"rke"}],"sshAgentAuth":false}}}`, n.Port)
	if got != want {
		t.Errorf("the state is\n%s\nwant\n%s", got, want)
	}

	t.Log("for a node that it is removing, RKE logs in by itself")
	login := fmt.Sprintf("ssh -F %s -p %d rke@127.0.0.1 id -un", n.home.Config, n.Port)
	contains(t, testbin.OK(t, n.home, "rke wrap", "--inventory", config, "--", "sh", "-c", login).Stdout, "rke")

	other := n.home.WriteFile("other.yml", text)
	contains(t, testbin.Run(t, n.home, "rke wrap", "--inventory", other, "--", rke, "--config="+config, "remove").Stderr, "but the inventory is")
	stale := filepath.Dir(n.home.WriteFile("lab/.my.yml.sshure/my.rkestate", "newer"))
	contains(t, testbin.Run(t, n.home, "rke wrap", "--inventory", config, "--", rke, "remove").Stderr, "one was killed")
	if err := os.RemoveAll(stale); err != nil {
		t.Fatal(err)
	}
	testbin.OK(t, n.home, "rke wrap", "--inventory", config, "--", rke, "remove")
	folder("my.yml")
}
