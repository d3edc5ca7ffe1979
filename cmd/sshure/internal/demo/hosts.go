package demo

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/server"
	"github.com/sshure/sshure/sshconfig"
)

// account is the one user of every practice host.
const account = "demo"

// A host is a running practice host.
type host struct {
	name           string
	addr           *net.TCPAddr
	key            ssh.PublicKey
	authorizedKeys string // the file's path
	listener       net.Listener
}

// hostSpec says how a host differs from one that lets nobody in.
type hostSpec struct {
	server.Practice
	authorized ssh.PublicKey
	password   string
	config     []string // for the host's block in the client's ssh_config
}

func (d *Demo) startHost(ctx context.Context, name string, spec hostSpec) (*host, error) {
	home := d.path("hosts", name)
	h := &host{name: name, authorizedKeys: filepath.Join(home, ".ssh", "authorized_keys")}
	var authorized []byte
	if spec.authorized != nil {
		authorized = ssh.MarshalAuthorizedKey(spec.authorized)
	}
	if err := write(h.authorizedKeys, authorized); err != nil {
		return nil, err
	}
	hostKey, err := newKey("")
	if err != nil {
		return nil, err
	}
	if h.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	h.addr, h.key = h.listener.Addr().(*net.TCPAddr), hostKey.PublicKey()
	spec.Accounts = []server.Account{{Name: account, Home: home, Password: spec.password}}
	spec.Env = []string{"PATH=" + d.path("bin") + string(os.PathListSeparator) + os.Getenv("PATH")}
	spec.HostKeys = []ssh.Signer{hostKey}
	d.serving.Go(func() { spec.Serve(ctx, h.listener) })

	fmt.Fprintf(&d.knownHosts, "[127.0.0.1]:%d %s", h.addr.Port, ssh.MarshalAuthorizedKey(h.key))
	fmt.Fprintf(&d.config, "Host %s\n  HostName 127.0.0.1\n  Port %d\n  User %s\n", name, h.addr.Port, account)
	for _, line := range spec.config {
		fmt.Fprintf(&d.config, "  %s\n", line)
	}
	return h, nil
}

//go:embed standin.sh
var standIn []byte

// writeStandIns hides the programs through which a verb that is tried on a
// practice host would reach this machine's accounts and services.
func (d *Demo) writeStandIns() error {
	if err := os.Mkdir(d.path("bin"), 0o700); err != nil {
		return err
	}
	for _, name := range []string{"getent", "sudo", "reboot", "shutdown", "systemctl", "systemd-run", "crontab"} {
		if err := os.WriteFile(d.path("bin", name), standIn, 0o700); err != nil {
			return err
		}
	}
	return nil
}

// writeClientFiles closes the ssh_config with lines that keep any client that
// reads it away from the user's own keys, agent and known_hosts.
func (d *Demo) writeClientFiles() error {
	fmt.Fprintf(&d.config, "Host *\n  IdentityFile none\n  IdentityAgent none\n  GlobalKnownHostsFile none\n  %s\n",
		sshconfig.Option(sshconfig.UserKnownHostsFile, d.path("known_hosts")))
	return errors.Join(
		write(d.path("ssh_config"), []byte(d.config.String())),
		write(d.path("known_hosts"), []byte(d.knownHosts.String())),
	)
}

// newKey makes a key, and saves it unless path is empty.
func newKey(path string) (ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	if path != "" {
		block, err := ssh.MarshalPrivateKey(private, "")
		if err != nil {
			return nil, err
		}
		if err := write(path, pem.EncodeToMemory(block)); err != nil {
			return nil, err
		}
	}
	return ssh.NewSignerFromKey(private)
}

func write(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
