package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/proxmox"
)

// startProxmox makes the machines the nodes of a cluster, whose addresses only
// its API knows. The API is near on both links; it, qm and pvesm are doubles.
func (m *machines) startProxmox() proxmox.Config {
	m.start()
	m.sshd.WriteFile("/usr/sbin/qm", m.read("../e2e/proxmox/testdata/qm"), 0o755)
	m.sshd.WriteFile("/usr/sbin/pvesm", m.read("../e2e/proxmox/testdata/pvesm"), 0o755)
	m.sshd.Run(`mkdir -p /etc/pve/qemu-server /disks; for node in /machines/node*; do mkdir -p $node/lib/vz/snippets; done`)
	var nodes, status, config []string
	for i, name := range numbered("node", len(m.hosts)) {
		nodes = append(nodes, fmt.Sprintf(`{"node":%q}`, name))
		status = append(status, fmt.Sprintf(`{"type":"node","name":%q,"ip":%q,"local":%t}`, name, testnet.Address(i, m.far), i == 0))
		config = append(config, "Host "+name, "User "+name, fmt.Sprint("Port ", m.sshd.Port), "IdentityFile "+m.sshd.Key.Path)
	}
	m.home.Append(config...)
	const local = `{"storage":"local","path":"/var/lib/vz","content":"snippets"}`
	replies := map[string]string{
		"/nodes": "[" + strings.Join(nodes, ",") + "]", "/cluster/status": "[" + strings.Join(status, ",") + "]",
		"/cluster/resources": `[{"vmid":100,"node":"node1"}]`, "/storage": "[" + local + "]", "/storage/local": local,
	}
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"data":%s}`, replies[strings.TrimPrefix(r.URL.Path, "/api2/json")])
	}))
	m.b.Cleanup(api.Close)
	const token = "bench@pve!id=secret"
	m.home.Env = append(m.home.Env, "PROXMOX_VE_ENDPOINT="+api.URL, "PROXMOX_VE_API_TOKEN="+token, "PROXMOX_VE_INSECURE=true")
	return proxmox.Config{Endpoint: api.URL, Token: sshure.Password(token), Insecure: true}
}

func (m *machines) proxmoxVerbs() []verb {
	start := sync.OnceValue(m.startProxmox)
	onNodes := func(n int, work func(context.Context, *sshure.Client, *proxmox.Cluster, []sshure.Host, []proxmox.Storage) error) job {
		return func(ctx context.Context, client *sshure.Client) error {
			cluster, err := proxmox.Open(ctx, client, start())
			m.must(err)
			defer cluster.Close()
			storages, err := cluster.Storages(ctx)
			m.must(err)
			nodes, _, err := cluster.Locate(ctx, cluster.Hosts()[:n])
			m.must(err)
			return work(ctx, client, cluster, nodes, storages)
		}
	}
	var content string
	disk := proxmox.Disk{VM: 100, Source: "/etc/passwd", Storage: "local-lvm", Slot: "scsi0"}
	return []verb{{
		name: "proxmox check", before: func() { start() }, prints: "works: pvesm, qm, snippets on local",
		library: onNodes(len(m.hosts), func(ctx context.Context, client *sshure.Client, cluster *proxmox.Cluster, nodes []sshure.Host, storages []proxmox.Storage) error {
			return onEach(nodes, func(ctx context.Context, conn *sshure.Conn) error {
				_, err := cluster.Check(ctx, conn, storages)
				return err
			})(ctx, client)
		}),
	}, {
		name: "proxmox snippet", args: []string{"--", filepath.Join(m.home.Dir, "user.yml")},
		before: func() { start(); content = rand.Text(); m.home.WriteFile("user.yml", content+"\n") },
		check:  func() { m.expectAll(content, "cat */lib/vz/snippets/user.yml") },
		library: onNodes(len(m.hosts), func(ctx context.Context, _ *sshure.Client, cluster *proxmox.Cluster, nodes []sshure.Host, storages []proxmox.Storage) error {
			results, err := cluster.Upload(ctx, nodes, proxmox.Snippet{Storage: storages[0], Name: "user.yml", Content: []byte(content + "\n")})
			m.must(err)
			return firstError(results)
		}),
	}, {
		name: "proxmox import-disk", args: []string{"--vm", "100", "--storage", disk.Storage, "--", disk.Source},
		before: func() { start(); m.sshd.WriteFile("/etc/pve/qemu-server/100.conf", "memory: 2048\n", 0o644) },
		check:  func() { m.sshd.Run("grep ^scsi0: /etc/pve/qemu-server/100.conf") },
		library: onNodes(1, func(ctx context.Context, client *sshure.Client, cluster *proxmox.Cluster, nodes []sshure.Host, _ []proxmox.Storage) error {
			return onEach(nodes, func(ctx context.Context, conn *sshure.Conn) error {
				_, err := cluster.ImportDisk(ctx, conn, disk)
				return err
			})(ctx, client)
		}),
	}}
}
