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
	"regexp"
	"slices"
	"strings"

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
}

type node struct {
	name    string
	offline bool
	ip      string // the address that the cluster itself uses
}

// nodeName is Proxmox's own rule. It also keeps a name from reading as user@host.
var nodeName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`)

// Open logs in to the API and lists the nodes. The API is reached through the
// jump hosts or proxy that client would use for the endpoint's host.
func Open(ctx context.Context, client *sshure.Client, config Config) (*Cluster, error) {
	base, err := config.endpoint()
	if err != nil {
		return nil, err
	}
	c := &Cluster{client: client, config: config}
	if c.api, err = newAPI(ctx, client, config.route(base.Hostname()), base, config.Insecure); err != nil {
		return nil, err
	}
	credential, err := c.api.login(ctx, config)
	if err == nil {
		if err = c.listNodes(ctx); err != nil {
			err = fmt.Errorf("listing nodes with %s: %w", credential, err)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connections to the API.
func (c *Cluster) Close() { c.api.client.CloseIdleConnections() }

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
	listed, err := call[[]struct{ Node, Status string }](ctx, c.api, "/nodes", nil)
	if err != nil {
		return err
	}
	for _, n := range listed {
		if !nodeName.MatchString(n.Node) || c.node(n.Node) != nil {
			return fmt.Errorf("malformed reply from the Proxmox API to /nodes: it has a node called %q", n.Node)
		}
		c.nodes = append(c.nodes, &node{name: n.Node, offline: n.Status == "offline"})
	}
	if len(c.nodes) == 0 {
		return errors.New("malformed reply from the Proxmox API to /nodes: it has no node")
	}
	slices.SortFunc(c.nodes, func(a, b *node) int { return cmp.Compare(a.name, b.name) })

	// This call needs Sys.Audit. Without it, addresses come from each node's interfaces.
	status, err := call[[]struct {
		Type, Name, IP string
		Online, Local  scalar
	}](ctx, c.api, "/cluster/status", nil)
	if err != nil && !errors.Is(err, errForbidden) {
		return err
	}
	var local *node
	for _, s := range status {
		if n := c.node(s.Name); n != nil && s.Type == "node" {
			n.ip, n.offline = s.IP, n.offline || s.Online != "" && !s.Online.isTrue()
			if s.Local.isTrue() {
				local = n
			}
		}
	}
	host := c.api.base.Hostname()
	c.endpoint = cmp.Or(c.only(func(n *node) bool { return names(host, n.name) || n.ip == host || len(c.nodes) == 1 }), local)
	if c.endpoint == nil && c.config.account() != "" {
		c.endpoint = c.only(func(n *node) bool {
			addresses, _ := c.interfaces(ctx, n) // A node that does not answer is not the endpoint.
			return slices.Contains(addresses, host)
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

// Has reports whether the cluster has a node called name.
func (c *Cluster) Has(name string) bool { return c.node(name) != nil }

// confirm makes sure that conn leads to the node it is named after, and that
// the node is a working part of the cluster.
func (c *Cluster) confirm(ctx context.Context, conn *sshure.Conn) error {
	name := conn.Host().Name
	n := c.node(name)
	if n == nil {
		return fmt.Errorf("%s is not a node of the cluster", name)
	}
	if n.offline {
		return fmt.Errorf("the cluster says that the node %s is offline, although its sshd answers", name)
	}
	found, err := hostname(ctx, conn)
	if err != nil {
		return err
	}
	// An address that the user gave is taken on trust, unless it is plainly
	// another node's.
	if !names(found, name) && slices.ContainsFunc(c.nodes, func(n *node) bool { return names(found, n.name) }) {
		return fmt.Errorf("the address of %s leads to the node %s", name, found)
	}
	return nil
}

func hostname(ctx context.Context, conn *sshure.Conn) (string, error) {
	out, err := conn.Command(ctx, "hostname").Output()
	return strings.TrimSpace(string(out)), err
}
