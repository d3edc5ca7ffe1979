package gateway

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/durable"
)

func (g *Gateway) makeKeys(client *sshure.Client, dir string) (err error) {
	if dir == "" {
		if dir, err = defaultDir(client); err != nil {
			return err
		}
	}
	if g.hostSigner, err = lastingKey(filepath.Join(dir, "gateway_host_key")); err != nil {
		return fmt.Errorf("the gateway's host key: %w", err)
	}
	g.HostKey = g.hostSigner.PublicKey()

	if g.PrivateKey, err = newKey(); err != nil {
		return err
	}
	signer, err := ssh.ParsePrivateKey(g.PrivateKey)
	if err != nil {
		return err
	}
	g.clientKey = signer.PublicKey()
	return nil
}

func defaultDir(client *sshure.Client) (string, error) {
	ring, err := client.State()
	if err != nil {
		return "", err
	}
	if file := ring.ConfigFile(); file != "" {
		return filepath.Dir(file), nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "sshure"), err
}

// lastingKey returns the key in path, which the first caller makes.
func lastingKey(path string) (ssh.Signer, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = createKey(path)
	}
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove the file to get a new one", path, err)
	}
	return signer, nil
}

func createKey(path string) ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if content, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
		return content, err // another gateway came first
	}
	content, err := newKey()
	if err != nil {
		return nil, err
	}
	return content, durable.WriteFile(path, content, 0o600)
}

func newKey() ([]byte, error) {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "sshure gateway")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

// writeFiles gives the tool its key and known_hosts, in a folder that only this user can enter.
func (g *Gateway) writeFiles() (err error) {
	addresses := []string{g.Addr.String()}
	for _, u := range g.upstreams {
		own := g.Hosts[u.host.Name]
		addresses = append(addresses, net.JoinHostPort(own.Host, strconv.Itoa(own.Port)))
		for _, name := range u.names {
			addresses = append(addresses, name, net.JoinHostPort(name, strconv.Itoa(u.ref.Port)))
		}
	}
	slices.Sort(addresses)
	var known strings.Builder
	for _, address := range slices.Compact(addresses) {
		known.WriteString(knownhosts.Line([]string{address}, g.HostKey) + "\n")
	}

	if g.dir, err = os.MkdirTemp("", "sshure-gateway-"); err != nil {
		return err
	}
	g.KeyFile, g.KnownHostsFile = filepath.Join(g.dir, "key"), filepath.Join(g.dir, "known_hosts")
	return errors.Join(
		os.WriteFile(g.KeyFile, g.PrivateKey, 0o600),
		os.WriteFile(g.KnownHostsFile, []byte(known.String()), 0o600),
	)
}
