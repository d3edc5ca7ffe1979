package proxmox_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/proxmox"
	"github.com/sshure/sshure/sshuretest"
)

// A site is a cluster whose machines share a port, take only passwords, and have
// their host keys on file under their addresses.
type site struct {
	*cluster
	port int
}

func newSite(t *testing.T, nodes int) site {
	t.Helper()
	t.Parallel()
	s := site{newCluster(t, nodes), sshuretest.FreePort(t)}
	s.Append("Host pve*", fmt.Sprint("Port ", s.port), "IdentityFile /dev/null")
	s.Setenv("PROXMOX_VE_SSH_USERNAME", "root")
	return s
}

func (s site) machine(name, address, password string) *sshuretest.SSHD {
	s.t.Helper()
	machine := s.start(name, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "root", Password: password}},
		Lines:    []string{fmt.Sprintf("ListenAddress %s:%d", address, s.port)},
	})
	_, public, _ := strings.Cut(machine.KnownHost(), " ")
	s.Trust(fmt.Sprintf("[%s]:%d %s", address, s.port, public))
	return machine
}

// passwords returns the flag that gives each node its own name as its password.
func (s site) passwords() string {
	return "--inventory=" + s.WriteFile("nodes.yml", "hosts: {pve1: {password_command: echo pve1}, pve2: {password_command: echo pve2}, pve3: {password_command: echo pve3}}")
}

func gotNoPassword(t *testing.T, machine *sshuretest.SSHD) {
	t.Helper()
	if log := machine.Log(); !strings.Contains(log, "authenticating user root") || strings.Contains(log, "password for root") || strings.Contains(log, "pam for root") {
		t.Errorf("want a login without a password in:\n%s", log)
	}
}

// From here, the address that pve2 has in the cluster is another machine's that we know.
func TestNodePasswordGoesToNoOtherMachine(t *testing.T) {
	s := newSite(t, 3)
	first := s.machine("pve1", "127.0.0.1", "pve1")
	s.machine("pve2", "127.0.0.22", "pve2")
	s.machine("pve3", "127.0.0.23", "pve3")
	other := s.machine("nas", "127.0.0.21", "pve2")
	// This stands in for the cluster's own network, where that address is pve2's.
	first.Run(`real=$(command -v ssh-keyscan); cp "$real" /usr/bin/real-keyscan
		printf '#!/bin/sh\nexec /usr/bin/real-keyscan $(echo "$@" | sed s/127.0.0.21/127.0.0.22/)\n' >"$real"`)
	s.reply("/cluster/status", `[{"type":"node","name":"pve1","ip":"127.0.0.1","local":1},
		{"type":"node","name":"pve2","ip":"127.0.0.21"},{"type":"node","name":"pve3","ip":"127.0.0.23"}]`)
	s.reply("/nodes/pve2/network", `[{"address":"127.0.0.21","gateway":"x"},{"address":"127.0.0.22"}]`)
	s.want(0, allOK, "proxmox check", s.passwords())
	s.want(0, map[string]string{"pve3": "ok"}, "proxmox check", s.passwords(), "pve3")
	gotNoPassword(t, other)

	t.Log("nor is a person asked for it there")
	keys, err := keyring.Open(s.State)
	if err != nil {
		t.Fatal(err)
	}
	client := &sshure.Client{ConfigFile: s.Config, Keyring: keys, CacheDir: sshuretest.TempDir(t), Prompt: func(_ context.Context, p sshure.Prompt) (string, error) { return p.Hop, nil }}
	defer client.Close()
	cluster, err := proxmox.Open(t.Context(), client, proxmox.Config{
		Endpoint: s.api.URL, Insecure: true, Token: sshure.Password(token), Node: sshure.Host{User: "root"},
		Known: []sshure.Host{{Name: "pve1", Password: sshure.Password("pve1")}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	nodes, warnings, err := cluster.Locate(t.Context(), cluster.Hosts()[1:2])
	if err != nil || warnings != nil || nodes[0].Address != "127.0.0.22" {
		t.Fatalf("%+v, %q, %v", nodes, warnings, err)
	}
	if _, err := client.ConnectHost(t.Context(), nodes[0]); err != nil {
		t.Error(err)
	}
	gotNoPassword(t, other)

	// A password for all nodes is kept back too, and the message says what to do.
	s.reply("/nodes/pve2/network", `[{"address":"127.0.0.21"}]`)
	s.Setenv("SSHURE_PASSWORD", "pve1")
	result := s.want(1, map[string]string{"pve2": "unreachable no_credentials"}, "proxmox check", "pve2")
	contains(t, result.Stdout, "nothing shows that 127.0.0.21 is the node pve2")
	gotNoPassword(t, other)
}

// The endpoint is a balancer with an sshd of its own, and no node can vouch for another.
func TestCertificateShowsWhoseAnAddressIs(t *testing.T) {
	s := newSite(t, 2)
	balancer := s.machine("balancer", "127.0.0.1", "pve1")
	// The port is fixed, so the address is this process's own.
	address := fmt.Sprintf("127.80.%d.%d", os.Getpid()>>7&255, os.Getpid()&127+1)
	s.machine("pve1", address, "pve1")
	listener, err := net.Listen("tcp", address+":8006")
	if err != nil {
		t.Fatal(err)
	}
	own := &httptest.Server{Listener: listener, Config: &http.Server{Handler: s}} //nolint:gosec // a test's
	own.StartTLS()
	defer own.Close()
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(own.Certificate().Raw)), " ", ":")
	s.reply("/cluster/status", `[{"type":"node","name":"pve1","ip":"`+address+`","local":1}]`)
	for _, c := range []struct {
		pve1, pve2, want string
		code             int
	}{
		{fingerprint, "00:11", "ok", 0},
		{"00:11", fingerprint, "unreachable no_credentials", 1},
		{fingerprint, fingerprint, "unreachable no_credentials", 1},
	} {
		s.reply("/nodes", fmt.Sprintf(`[{"node":"pve1","ssl_fingerprint":%q},{"node":"pve2","ssl_fingerprint":%q}]`, c.pve1, c.pve2))
		s.Setenv("XDG_CACHE_HOME", sshuretest.TempDir(t)) // no wait after the logins that failed
		s.want(c.code, map[string]string{"pve1": c.want}, "proxmox check", s.passwords(), "pve1")
	}
	gotNoPassword(t, balancer)
}
