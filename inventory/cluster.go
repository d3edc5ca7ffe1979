package inventory

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

// A clusterNode is a host of an RKE or k0sctl file. Those give each an address,
// in host.Alias, and perhaps a name.
type clusterNode struct {
	*entry
	roles []string
}

// putNodes adds one or more nodes under their names, or else their addresses. An address
// also selects its node unless several nodes share it.
func (l *loader) putNodes(nodes []clusterNode) error {
	if err := l.checkSize(nodes[0].at, len(nodes)); err != nil {
		return err
	}
	shared := map[string]int{}
	for _, n := range nodes {
		shared[n.host.Alias]++
	}
	lines := map[string]int{}
	for _, n := range nodes {
		h := &n.host
		address := h.Alias
		if shared[address] > 1 {
			address = net.JoinHostPort(address, strconv.Itoa(cmp.Or(h.Port, 22)))
		}
		h.Name = cmp.Or(h.Name, address)
		if line, twice := lines[h.Name]; twice {
			return errorAt(n.at, "the node %q is already listed on line %d", h.Name, line)
		}
		lines[h.Name] = n.at.Line
		if address != h.Alias {
			address = h.Name
		}
		l.inv.join(l.inv.put(n.entry, address), n.roles...)
	}
	return nil
}

// address returns the address that n must have.
func (r *reader) address(n node) string {
	address := strings.TrimSpace(r.field(n, "address"))
	if address == "" {
		r.fail(n, "this host has no address")
	} else if _, err := sshconfig.ParseTarget(address); err != nil {
		r.fail(n.get("address"), "%v", err)
	}
	return address
}
