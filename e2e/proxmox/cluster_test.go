// Package proxmox_test runs the binary against real sshd nodes. Proxmox itself
// cannot run here: its API, qm and pvesm are doubles, written from their source.
package proxmox_test

import (
	_ "embed"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

var (
	//go:embed testdata/qm
	qm string
	//go:embed testdata/pvesm
	pvesm string
)

const (
	token       = "terraform@pve!ci=0b1c-secret"
	apiPassword = "the API's & password"
	snippets    = "/var/lib/vz/snippets/"
	// narrow is the sudoers that the Terraform provider's manual gives.
	narrow = "ALL=(root) NOPASSWD: /usr/sbin/pvesm, /usr/sbin/qm, /usr/bin/tee /var/lib/vz/snippets/[a-zA-Z0-9_][a-zA-Z0-9_.-]*"
)

// A cluster is an API, its nodes, and a client whose variables name it.
type cluster struct {
	*sshuretest.Home
	t     *testing.T
	api   *httptest.Server
	nodes map[string]*sshuretest.SSHD

	mu      sync.Mutex
	replies map[string]string // the data for each path, or a status such as "403 reason"; for "otp", the second factor
}

// newCluster starts an API that lists pve1, which answers it, and so on up to count.
func newCluster(t *testing.T, count int) *cluster {
	t.Helper()
	c := &cluster{Home: sshuretest.NewHome(t), t: t, nodes: map[string]*sshuretest.SSHD{}}
	var nodes, status []string
	for i := range count {
		nodes = append(nodes, fmt.Sprintf(`{"node":"pve%d","status":"online","maxcpu":"8"}`, i+1))
		status = append(status, fmt.Sprintf(`{"type":"node","name":"pve%d","ip":"127.0.0.1","online":1,"local":%d}`, i+1, max(1-i, 0)))
	}
	local := `{"storage":"local","type":"dir","path":"/var/lib/vz","content":"iso,snippets"}`
	lvm := `{"storage":"local-lvm","type":"lvmthin","content":"images,rootdir"}`
	c.replies = map[string]string{
		"/nodes":             "[" + strings.Join(nodes, ",") + "]",
		"/cluster/status":    `[{"type":"cluster","name":"lab","quorate":1},` + strings.Join(status, ",") + "]",
		"/cluster/resources": `[{"type":"qemu","vmid":101,"node":"pve1"},{"type":"qemu","vmid":"102","node":"pve2"},{"type":"qemu","vmid":103,"node":"pve3"}]`,
		"/storage":           "[" + local + "," + lvm + "]",
		"/storage/local":     local,
		"/storage/local-lvm": lvm,
	}
	c.api = httptest.NewTLSServer(c)
	t.Cleanup(c.api.Close)
	c.Setenv("PROXMOX_VE_ENDPOINT", c.api.URL+"/api2/json")
	c.Setenv("PROXMOX_VE_API_TOKEN", token)
	c.Setenv("SSL_CERT_FILE", c.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.api.Certificate().Raw}))))
	return c
}

func (c *cluster) reply(path, data string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies[path] = data
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path := strings.TrimPrefix(r.URL.Path, "/api2/json")
	data, found := c.replies[path]
	switch {
	case path == "/access/ticket" && r.PostFormValue("password") == apiPassword && r.PostFormValue("otp") == c.replies["otp"]:
		data = `{"ticket":"PVE:ticket==","CSRFPreventionToken":"x"}`
	case path == "/access/ticket" && r.PostFormValue("password") == apiPassword && r.PostFormValue("otp") == "":
		data = `{"ticket":"PVE:!tfa!half","NeedTFA":1}`
	case r.Header.Get("Authorization") != "PVEAPIToken="+token && r.Header.Get("Cookie") != "PVEAuthCookie=PVE:ticket==":
		data = "401 authentication failure"
	case !found:
		data = fmt.Sprintf("500 '%s' does not exist", path)
	}
	if data[0] != '4' && data[0] != '5' {
		fmt.Fprintf(w, `{"data":%s}`, data)
		return
	}
	// Proxmox puts its reason in the status line, which net/http cannot.
	conn, _, _ := http.NewResponseController(w).Hijack()
	fmt.Fprintf(conn, "HTTP/1.1 %s\r\nConnection: close\r\n\r\n{\"data\":null}", data)
	conn.Close()
}

// start starts a node that has VM 10N for pveN, and an image in local:iso.
func (c *cluster) start(name string, config sshuretest.Config) *sshuretest.SSHD {
	c.t.Helper()
	node := sshuretest.NewSSHD(c.t, config)
	node.Run(`printf %s "$2" >/usr/sbin/qm; printf %s "$3" >/usr/sbin/pvesm
		printf '#!/bin/sh\necho %s\n' "$1" >"$(command -v hostname)"
		chmod +x /usr/sbin/qm /usr/sbin/pvesm
		mkdir -p /etc/double /etc/pve/qemu-server /var/lib/vz/template/iso /disks
		echo 'memory: 2048' >"/etc/pve/qemu-server/10${1#pve}.conf"
		echo "image on $1" >"/var/lib/vz/template/iso/it's a.img"`, name, qm, pvesm)
	c.nodes[name] = node
	return node
}

// add starts a node, and gives ssh_config its address.
func (c *cluster) add(name string, account sshuretest.Account, lines ...string) *sshuretest.SSHD {
	c.t.Helper()
	if account.Password == "" {
		account.Keys = []*sshuretest.Key{sshuretest.NewKey(c.t, sshuretest.Ed25519)}
	}
	node := c.start(name, sshuretest.Config{Accounts: []sshuretest.Account{account}})
	c.Add(name, node, lines...)
	return node
}

// want runs a verb, and checks its exit status and each node's "status cause".
func (c *cluster) want(code int, nodes map[string]string, verb string, args ...string) sshuretest.Result {
	c.t.Helper()
	lines, result := testbin.JSON(c.t, c.Home, verb, args...)
	ok := result.Code == code && len(lines) == len(nodes)
	for name, want := range nodes {
		ok = ok && strings.TrimSpace(lines[name].Status+" "+lines[name].Cause) == want
	}
	if !ok {
		c.t.Fatalf("%s %q: want exit status %d and %v, got %v", verb, args, code, nodes, result)
	}
	return result
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

var allOK = map[string]string{"pve1": "ok", "pve2": "ok", "pve3": "ok"}
