// Package proxmox finds the nodes of a Proxmox VE cluster through its API, and
// does over SSH the jobs that the API cannot: snippets and disk imports.
//
// [Open] lists the nodes. [Cluster.Hosts] gives a host for each, to which a
// caller may add a node's own password or keys, and [Cluster.Locate] then finds
// their addresses. The jobs need root, or the narrow sudoers that Proxmox's
// Terraform provider asks for: pvesm, qm, and tee into the snippets folder.
package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sshure/sshure"
)

// A Cluster is a Proxmox VE cluster, or a single node.
type Cluster struct {
	client *sshure.Client
	config Config
	api    *api
	nodes  []*node // by name
	// endpoint is the node that the API's address names, if that is known.
	endpoint *node
	// logins holds each [*sshure.Conn] that found a node, for the work that follows.
	logins sync.Map
}

type node struct {
	name    string
	offline bool
	ip      string // the address that the cluster itself uses
	// fingerprint is the SHA-256 of its API's certificate, in upper-case hex.
	fingerprint string
}

// nodeName is Proxmox's own rule. It also keeps a name from reading as user@host.
var nodeName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`)

// Open logs in to the API and lists the nodes. The API is reached through the
// jump hosts or proxy that client would use for the endpoint's host. An error
// that is no [*APIError] means bad input.
func Open(ctx context.Context, client *sshure.Client, config Config) (*Cluster, error) {
	base, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, config: config}
	if c.api, err = newAPI(ctx, client, config.route(base.Hostname()), base, config.Insecure); err != nil {
		return nil, err
	}
	if err = c.api.login(ctx, config); err == nil {
		err = c.listNodes(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connections to the API, and lets go of those that found the nodes.
func (c *Cluster) Close() {
	c.api.client.CloseIdleConnections()
	for conn := range c.logins.Range {
		conn.(*sshure.Conn).Close()
	}
}

// route returns the host whose way there the API shares.
func (c Config) route(endpoint string) sshure.Host {
	route := sshure.Host{Name: endpoint}
	if i := slices.IndexFunc(c.Known, func(h sshure.Host) bool {
		return h.Address == endpoint || h.Alias == endpoint || h.Name == endpoint || names(endpoint, h.Name)
	}); i >= 0 {
		route = c.Known[i]
	}
	if route.Proxy == nil {
		route.Proxy = c.Node.Proxy
	}
	return route
}

// names reports whether hostname, with or without a domain, is the node's.
func names(hostname, node string) bool {
	label, _, _ := strings.Cut(hostname, ".")
	return strings.EqualFold(label, node)
}

func (c *Cluster) listNodes(ctx context.Context) error {
	listed, err := call[[]struct {
		Node, Status string
		Fingerprint  string `json:"ssl_fingerprint"`
	}](ctx, c.api, "/nodes", nil)
	if err != nil {
		return err
	}
	for _, n := range listed {
		if !nodeName.MatchString(n.Node) || c.node(n.Node) != nil {
			return c.api.malformed("/nodes", fmt.Errorf("it has a node called %q", n.Node))
		}
		fingerprint := strings.ToUpper(strings.ReplaceAll(n.Fingerprint, ":", ""))
		c.nodes = append(c.nodes, &node{name: n.Node, offline: n.Status == "offline", fingerprint: fingerprint})
	}
	if len(c.nodes) == 0 {
		return c.api.malformed("/nodes", errors.New("it has no node"))
	}
	slices.SortFunc(c.nodes, func(a, b *node) int { return cmp.Compare(a.name, b.name) })

	// This call needs Sys.Audit. Without it, addresses come from each node's interfaces.
	status, err := call[[]struct {
		Type, Name, IP string
		Online, Local  scalar
	}](ctx, c.api, "/cluster/status", nil)
	if err != nil && !isForbidden(err) {
		return err
	}
	var local *node
	for _, s := range status {
		if n := c.node(s.Name); n != nil && s.Type == "node" {
			n.offline = n.offline || s.Online != "" && !s.Online.isTrue()
			if ip, err := netip.ParseAddr(s.IP); err == nil {
				n.ip = ip.String()
			}
			if s.Local.isTrue() {
				local = n
			}
		}
	}
	host := c.api.base.Hostname()
	c.endpoint = cmp.Or(c.only(func(n *node) bool { return names(host, n.name) || n.ip == host || len(c.nodes) == 1 }), local)
	if c.endpoint == nil {
		addresses := resolve(ctx, host)
		c.endpoint = c.only(func(n *node) bool {
			own, _ := c.interfaces(ctx, n) // A node that does not answer is not the endpoint.
			return slices.ContainsFunc(own, func(address string) bool { return slices.Contains(addresses, address) })
		})
	}
	return nil
}

// only returns the node that matches, unless none or several do.
func (c *Cluster) only(match func(*node) bool) *node {
	if found := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !match(n) }); len(found) == 1 {
		return found[0]
	}
	return nil
}

func (c *Cluster) node(name string) *node {
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

// Hosts returns a host for each node, as yet without an address or a password.
func (c *Cluster) Hosts() []sshure.Host {
	hosts := make([]sshure.Host, len(c.nodes))
	for i, n := range c.nodes {
		hosts[i] = c.config.Node
		hosts[i].Name, hosts[i].Password, hosts[i].Origin = n.name, nil, "proxmox:"
	}
	return hosts
}
