package bench

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/dockerhost"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/rke"
)

// maxRealDocker is the largest cluster that a real Docker serves. For more nodes,
// one daemon's containers would take all the time.
const maxRealDocker = 50

const dockerSocket = "/var/run/docker.sock"

// startDocker starts the daemon that all nodes share, and returns a count of the
// snapshots that it has saved.
func (r *rig) startDocker(nodes int) (saved func() int) {
	defer r.sshd.Run("chmod 666 " + dockerSocket)
	if nodes <= maxRealDocker {
		dockerhost.Start(r.b, r.sshd)
		r.sshd.WriteFile("/run/image/opt/rke-tools/rke-etcd-backup", "#!/bin/sh\necho >>/backup/bench.zip\n", 0o755)
		r.sshd.Run(`mkdir -p /etc/kubernetes; tar -cC /run/image . | docker import - rke-tools:bench`)
		return func() int { return len(r.sshd.ReadFile("/opt/rke/etcd-snapshots/bench.zip")) }
	}
	var started atomic.Int64
	listener, err := net.Listen("unix", r.sshd.Path(dockerSocket))
	r.must(err)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Api-Version", "1.41")
		w.Header().Set("X-Docker-Container-Path-Stat", base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"mtime":%q}`, time.Now().Format(time.RFC3339Nano))))
		switch path.Base(request.URL.Path) {
		case "start":
			started.Add(1)
		case "_ping":
			fmt.Fprint(w, "OK")
		default:
			fmt.Fprint(w, `{"Id":"double"}`)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	r.b.Cleanup(func() { server.Close() })
	return func() int { return int(started.Load()) }
}

func (r *rig) rkeVerbs(n int) []verb {
	file, program := filepath.Join(r.home.Dir, "cluster.yml"), filepath.Join(r.home.Dir, "rke")
	saved := sync.OnceValue(func() func() int {
		config := "system_images: {alpine: 'rke-tools:bench'}\nssh_key_path: " + r.sshd.Key.Path + "\nnodes:\n"
		for i, user := range numbered("u", n) {
			config += fmt.Sprintf("- {address: %s, port: %d, user: %s, role: [etcd], docker_socket: %s}\n", testnet.Address(i, r.far), r.sshd.Port, user, dockerSocket)
		}
		r.home.WriteFile("cluster.yml", config)
		r.home.WriteFile("cluster.rkestate", `{"addons":"`+strings.Repeat("x", 100<<10)+`"}`)
		return r.startDocker(n)
	})
	turns := 0
	return []verb{{
		name: "rke snapshot", args: []string{"--name", "bench"},
		before: func() { saved(); turns++ },
		check:  func() { r.expect(strconv.Itoa(saved()()), strconv.Itoa(turns*n)) },
		library: func(ctx context.Context, client *sshure.Client) error {
			inv, err := inventory.Load(file)
			r.must(err)
			hosts, err := inv.Select()
			r.must(err)
			cluster, err := rke.Open(client, inv, hosts)
			r.must(err)
			results, err := cluster.Snapshot(ctx, rke.Snapshot{Name: "bench"})
			r.must(err)
			return firstError(results)
		},
	}, {
		// The stand-in for rke ends with status 3.
		name: "rke wrap", args: []string{"--", "sh", "-c", `"$0" up; [ $? = 3 ]`, program}, prints: strings.Repeat("OK\n", n),
		before: func() { saved(); r.output(exec.Command("go", "build", "-o", program, "../e2e/rke/testdata/rke")) },
	}}
}
