package rke_test

import (
	"archive/zip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/dockerhost"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

const (
	image     = "registry.example/rancher/rke-tools:v0.1.87"
	ssl       = "/opt/custom/etc/kubernetes/ssl/"
	snapshots = "/opt/rke/etcd-snapshots/"
	state     = `{"currentState":{"rkeConfig":{"systemImages":{"alpine":"rancher/rke-tools:not-on-the-node"}}}}`
)

// startEtcd starts an etcd on 127.0.0.2 that wants a client certificate, as RKE's
// does, and puts a value in it.
func startEtcd(t *testing.T, n node, docker *dockerhost.Daemon) {
	t.Helper()
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 2}}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "kube-ca"
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, err := x509.MarshalECPrivateKey(key)
	if err := errors.Join(keyErr, certErr, err); err != nil {
		t.Fatal(err)
	}
	for name, block := range map[string]*pem.Block{
		"kube-ca.pem": {Type: "CERTIFICATE", Bytes: cert}, "kube-node.pem": {Type: "CERTIFICATE", Bytes: cert},
		"kube-node-key.pem": {Type: "EC PRIVATE KEY", Bytes: private},
	} {
		n.WriteFile(ssl+name, string(pem.EncodeToMemory(block)), 0o600)
	}
	const url = "https://127.0.0.2:2379"
	sshuretest.Background(t, docker.Command("etcd", "--data-dir", "/run/etcd", "--listen-client-urls", url, "--advertise-client-urls", url,
		"--client-cert-auth", "--trusted-ca-file", ssl+"kube-ca.pem", "--cert-file", ssl+"kube-node.pem", "--key-file", ssl+"kube-node-key.pem"))
	sshuretest.Eventually(t, "etcd to take a value", func() bool {
		return docker.Command("etcdctl", "--endpoints", url, "--cacert", ssl+"kube-ca.pem", "--cert", ssl+"kube-node.pem",
			"--key", ssl+"kube-node-key.pem", "put", "/registry/canary", "alive").Run() == nil
	})
}

func unzip(t *testing.T, path string) map[string]string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	files := map[string]string{}
	for _, entry := range archive.File {
		r, err := entry.Open()
		if err != nil {
			t.Fatal(err)
		}
		content, err := io.ReadAll(r)
		if err != nil {
			t.Fatal(err)
		}
		files[entry.Name] = string(content)
	}
	return files
}

func TestSnapshot(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	docker := dockerhost.Start(t, n.SSHD)
	startEtcd(t, n, docker)
	n.Run(`cd /run/image; mkdir -p opt/rke-tools usr/local/bin; cp "$1" opt/rke-tools/rke-etcd-backup; cp /usr/bin/etcdctl usr/local/bin/
		ldd /usr/bin/etcdctl | grep -o '/[^ ]*' | xargs cp --parents -t .
		tar -c . | docker import --change 'ENV PATH=/bin' - "$2"`, build(t, "backup"), image)

	dead := sshuretest.FreePort(t)
	nodes := "prefix_path: /opt/custom\nssh_agent_auth: true\nnodes:\n" +
		entry("etcd1", n.Port, "role: [etcd], internal_address: 127.0.0.2") + entry("worker", dead, "role: [worker]")
	n.home.WriteFile("cluster.rkestate", state)
	local := filepath.Join(n.home.Dir, "backups")
	save := func(t *testing.T, config string, args ...string) (map[string]testbin.Line, sshuretest.Result) {
		t.Helper()
		lines, result := testbin.JSON(t, n.home, "rke snapshot", append(args, "--inventory", n.home.WriteFile("cluster.yml", config))...)
		if left := docker.Docker("ps", "-aq") + n.Run(`ls "$1.."`, ssl); left != "ssl\n" {
			t.Errorf("the node is left with %q", left)
		}
		return lines, result
	}

	t.Run("a dead node stops it", func(t *testing.T) {
		withDead := nodes + entry("etcd2", sshuretest.FreePort(t), "role: [etcd]")
		lines, result := save(t, withDead, "--name", "partial")
		if result.Code != 1 || lines["etcd1"].Status != "skipped" || lines["etcd2"].Cause != "connection_refused" || n.Run("ls /opt/rke || true") != "" {
			t.Fatal(result)
		}
		lines, result = save(t, withDead, "--name", "partial", "--allow-unreachable")
		if result.Code != 1 || lines["etcd1"].Status != "ok" || n.Run(`ls "$1"`, snapshots) != "partial.zip\n" {
			t.Fatal(result)
		}
	})

	n.useCertificate(t, sshuretest.RSA)
	t.Run("etcd restores it", func(t *testing.T) {
		if lines, result := save(t, nodes, "--name", "nightly", "--download", local); result.Code != 0 || len(lines) != 1 {
			t.Fatal(result)
		}
		copied := filepath.Join(local, "nightly.zip")
		n.Run(`cmp "$1" "$2"; [ "$(stat -c %a "$2")" = 600 ]`, snapshots+"nightly.zip", copied)
		files := unzip(t, copied)
		if got := files["/etc/kubernetes/nightly.rkestate"]; got != state {
			t.Errorf("the snapshot's state is %q", got)
		}
		n.WriteFile("/run/nightly", files["/backup/nightly"], 0o600)
		n.Run("etcdctl snapshot restore /run/nightly --data-dir /run/restored")
		const url = "http://127.0.0.3:2379"
		sshuretest.Background(t, docker.Command("etcd", "--data-dir", "/run/restored", "--listen-peer-urls", "http://127.0.0.3:2380", "--listen-client-urls", url, "--advertise-client-urls", url))
		sshuretest.Eventually(t, "the restored etcd to have the value", func() bool {
			out, _ := docker.Command("etcdctl", "--endpoints", url, "get", "/registry/canary").Output()
			return strings.Contains(string(out), "alive")
		})
	})

	t.Run("faults", func(t *testing.T) {
		good := n.home.WriteFile("backups/kept.zip", "an older copy")
		for fault, want := range map[string]string{"fail": "Backup failed", "damage": "does not match its checksum"} {
			lines, result := save(t, nodes+"services: {etcd: {extra_env: [FAULT="+fault+"]}}", "--name", "kept", "--download", local)
			if contains(t, lines["etcd1"].Message, want); result.Code != 1 {
				t.Error(result)
			}
			if content, _ := os.ReadFile(good); string(content) != "an older copy" {
				t.Errorf("%s: the older copy was replaced", fault)
			}
		}
		if lines, result := save(t, nodes+"services: {etcd: {extra_env: [FAULT=idle]}}", "--name", "kept"); !strings.Contains(lines["etcd1"].Message, "no new kept.zip") {
			t.Error(result)
		}
		if lines, result := save(t, strings.Replace(nodes, "role: [etcd]", "role: [etcd], docker_socket: /run/none.sock", 1)); lines["etcd1"].Cause != "socket_missing" {
			t.Error(result)
		}
		for _, name := range []string{"../x", strings.Repeat("x", 201)} {
			if _, result := save(t, nodes, "--name", name); result.Code != 2 || !strings.Contains(result.Stderr, "up to 200") {
				t.Error(result)
			}
		}
	})

	t.Run("a cut link", func(t *testing.T) {
		relay := sshuretest.NewRelay(t, n)
		n.home.Trust(relay.KnownHost())
		config := strings.Replace(nodes, fmt.Sprintf("port: %d,", n.Port), fmt.Sprintf("port: %d,", relay.Port), 1) + "services: {etcd: {extra_env: [FAULT=hang]}}"
		cmd := testbin.Command(t, n.home, "rke snapshot", "--json", "--name", "cut", "--inventory", n.home.WriteFile("cluster.yml", config))
		out := make(chan []byte, 1)
		go func() {
			text, _ := cmd.Output()
			out <- text
		}()
		sshuretest.Eventually(t, "the tool to run", func() bool { return docker.Docker("ps", "-q") != "" })
		relay.Cut()
		contains(t, string(<-out), `"status":"unknown"`)
		if _, result := save(t, nodes, "--name", "cut"); result.Code != 0 {
			t.Error(result)
		}
	})

	t.Run("doctor checks the socket", func(t *testing.T) {
		config := n.home.WriteFile("two.yml", "nodes:\n"+entry("good", n.Port, "")+entry("bad", n.Port, "docker_socket: /run/none.sock"))
		if lines, result := testbin.JSON(t, n.home, "doctor", "--inventory", config); lines["good"].Status != "ok" || lines["bad"].Cause != "socket_missing" {
			t.Error(result)
		}
	})
}
