package proxmox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// apiPort is where every node serves the API, with a certificate of its own.
const apiPort = "8006"

// A candidate is a node at one address. From here an address that the API gave
// may lead to another machine, whose host key we may well trust. So the login
// gets no password until something shows that the address is the node's.
type candidate struct {
	sshure.Host
	proven, withheld atomic.Bool
	// asking is the same host where the user may be asked for a password. It is set
	// as long as Host rules that out.
	asking *sshure.Host
}

func (c *candidate) address() string { return cmp.Or(c.Address, c.Name) }

// at returns the node at address, or under its name if address is empty. The
// proof is sought only if sshd asks for a password.
func (m member) at(address string, witnesses []member) *candidate {
	c := &candidate{Host: m.host}
	c.Address = address
	// The user has said where the node is, or has a password under its name.
	c.proven.Store(m.given || address == "" && m.host.Password != nil)
	password, isAPIs := m.password()
	bare := c.Host
	if password == nil {
		if m.client.Prompt != nil && !m.given && address != "" {
			c.asking, c.Options = &bare, append([]string{"PasswordAuthentication no", "KbdInteractiveAuthentication no"}, c.Options...)
		}
		return c
	}
	c.Password = func(ctx context.Context) (string, error) {
		// The API's password has gone to the endpoint's address already.
		if c.proven.Load() || m.atEndpoint(ctx, c.address()) && isAPIs || m.answersAt(ctx, bare, witnesses) {
			c.proven.Store(true)
			return password(ctx)
		}
		c.withheld.Store(true)
		return "", errors.New(m.unsure(c))
	}
	return c
}

func (m member) unsure(c *candidate) string {
	return fmt.Sprintf("nothing shows that %s is the node %s, so it gets no password; if it is, give the node that address in an inventory or ssh_config", c.address(), m.name)
}

// password returns the node's password, or nil.
func (m member) password() (_ sshure.Secret, isAPIs bool) {
	for _, password := range []sshure.Secret{m.host.Password, m.client.Password, m.config.Node.Password} {
		if password != nil {
			return password, false
		}
	}
	if m.node == m.endpoint && m.settings.User == m.config.account() {
		return m.config.Password, true
	}
	return nil, false
}

// answersAt reports whether it is sure that h leads to the node.
func (m member) answersAt(ctx context.Context, h sshure.Host, witnesses []member) bool {
	// An address that is not the node's own may be a router's or a balancer's,
	// which passes on the API and has an sshd too.
	address := cmp.Or(h.Address, h.Name)
	if m.holds(ctx, address) && (m.atEndpoint(ctx, address) && !m.api.proxied || m.showsCertificate(ctx, h, address)) {
		return true
	}
	witnesses = slices.DeleteFunc(slices.Clone(witnesses), func(w member) bool { return w.node == m.node })
	if len(witnesses) == 0 {
		return false
	}
	shown, err := m.client.HostKey(ctx, h)
	if err != nil || shown.Jump {
		return false
	}
	for _, w := range witnesses {
		if keys, err := w.scan(ctx, m, shown.Key); err == nil {
			return len(keys.Holding(pubkey.Plain(shown.Key))) > 0
		}
	}
	return false
}

// atEndpoint reports whether the API is at address, and is this node's.
func (m member) atEndpoint(ctx context.Context, address string) bool {
	return m.node == m.endpoint && among(ctx, address, resolve(ctx, m.api.base.Hostname()))
}

// holds reports whether address is one that the node itself has.
func (m member) holds(ctx context.Context, address string) bool {
	if among(ctx, address, []string{m.ip}) {
		return true
	}
	own, _ := m.interfaces(ctx, m.node) // Without the list nothing is proved.
	return among(ctx, address, own)
}

func among(ctx context.Context, name string, addresses []string) bool {
	return slices.ContainsFunc(resolve(ctx, name), func(address string) bool { return slices.Contains(addresses, address) })
}

// resolve returns name and its addresses.
func resolve(ctx context.Context, name string) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, name) // Only a jump host may know the name.
	return append(addresses, strings.ToLower(name))
}

// showsCertificate reports whether the API at address, by the route to h, has
// the certificate that the cluster lists for this node and for no other.
func (m member) showsCertificate(ctx context.Context, h sshure.Host, address string) bool {
	if m.fingerprint == "" || m.only(func(n *node) bool { return n.fingerprint == m.fingerprint }) == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	raw, err := m.client.DialBeside(ctx, h, net.JoinHostPort(address, apiPort))
	if err != nil {
		return false
	}
	conn := tls.Client(raw, &tls.Config{InsecureSkipVerify: true}) //nolint:gosec // The fingerprint is the check.
	defer conn.Close()
	if conn.HandshakeContext(ctx) != nil {
		return false
	}
	return fmt.Sprintf("%X", sha256.Sum256(conn.ConnectionState().PeerCertificates[0].Raw)) == m.fingerprint
}

// witnesses returns the nodes that we can hope to log in to without another's word.
func witnesses(members []member) (found []member) {
	for _, m := range members {
		if password, _ := m.password(); m.offline {
			continue
		} else if m.node == m.endpoint {
			found = slices.Insert(found, 0, m)
		} else if m.given || password == nil && m.ip != "" {
			found = append(found, m)
		}
	}
	return found
}

// scan returns the host keys, of the same type as like, that m finds at the
// address which the cluster itself uses for other.
func (m member) scan(ctx context.Context, other member, like ssh.PublicKey) (*knownhosts.File, error) {
	address := m.ip
	if m.given {
		address = m.host.Address
	} else if m.node == m.endpoint {
		address = m.api.base.Hostname()
	}
	h := m.at(address, nil).Host
	h.Options = append(slices.Clone(h.Options), sshconfig.Option(sshconfig.BatchMode, "yes"))
	conn, found, err := m.probe(ctx, h)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if !m.given && !names(found, m.name) {
		return nil, fmt.Errorf("%s is the host %q", address, found)
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(pubkey.Plain(like).Type(), "ssh-"), "-")
	out, err := output(conn.Command(ctx, "ssh-keyscan", "-t", kind, "-p", strconv.Itoa(other.settings.Port), "--", cmp.Or(other.ip, other.name)))
	return knownhosts.Parse("", []byte(out)), err
}
