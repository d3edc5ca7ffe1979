package rke_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
)

// Docker 18.09 cannot run here, so a double gives its version.
func TestOldDockerIsAskedInItsOwnVersion(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	daemon := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.39")
		if r.URL.Path != "/_ping" && !strings.HasPrefix(r.URL.Path, "/v1.39/") {
			http.Error(w, "client version is too new", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, "{}")
	}))
	daemon.Listener.Close()
	var err error
	if daemon.Listener, err = net.Listen("unix", n.Path("/run/d.sock")); err != nil {
		t.Fatal(err)
	}
	daemon.Start()
	defer daemon.Close()
	n.Run("chmod 666 /run/d.sock")
	config := n.home.WriteFile("cluster.yml", "nodes:\n"+entry("n1", n.Port, "role: [etcd], docker_socket: /run/d.sock"))
	testbin.OK(t, n.home, "rke snapshot", "--inventory", config, "--image", "tools", "--dry-run")
}
