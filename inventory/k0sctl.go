package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/a8m/envsubst"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// readK0sctl reads the Cluster documents of a k0sctl file. Paths start from the
// working directory.
func (l *loader) readK0sctl(path, text string) error {
	text, err := envsubst.String(text)
	if err != nil {
		return errorAt(sshconfig.Origin{File: path}, "cannot substitute variables: %v", err)
	}
	docs, err := parseAll(path, text)
	if err != nil {
		return err
	}
	var (
		r     reader
		nodes []clusterNode
	)
	for _, doc := range docs {
		if !strings.EqualFold(r.field(doc, "kind"), "Cluster") || !strings.HasPrefix(r.field(doc, "apiVersion"), "k0sctl.") {
			continue
		}
		for _, n := range doc.get("spec").get("hosts").items() {
			r.mapping(n, "a host")
			e := &entry{at: n.at()}
			switch {
			case !n.get("ssh").isNull():
				e.host = k0sctlLogin(&r, n.get("ssh"), "root")
			case !n.get("openSSH").isNull():
				e.host = k0sctlLogin(&r, n.get("openSSH"), "")
			case n.get("localhost").isNull() && n.get("winRM").isNull() && n.get("winrm").isNull():
				r.fail(n, "this host has neither ssh nor openSSH")
			default:
				l.inv.warn(n.errorf("this host is left out: it is not reached over SSH"))
				continue
			}
			e.host.Name = r.field(n, "hostname")
			nodes = append(nodes, clusterNode{e, k0sctlGroups(k0sctlRole(&r, n))})
		}
	}
	if r.err != nil {
		return r.err
	}
	if len(nodes) == 0 {
		return node{file: path}.errorf(`no document with "kind: Cluster" has an SSH host in spec.hosts`)
	}
	return l.putNodes(nodes)
}

func k0sctlLogin(r *reader, n node, defaultUser string) sshure.Host {
	r.mapping(n, "a connection")
	host := sshure.Host{
		Alias:   r.address(n),
		User:    cmp.Or(r.field(n, "user"), defaultUser),
		Port:    r.port(n.get("port")),
		Options: r.options(n.get("options")),
		Origin:  n.at().String(),
	}
	if path := r.field(n, "keyPath"); path != "" {
		host.IdentityFiles = []string{localPath("", path)}
	}
	if path := r.field(n, "configPath"); path != "" {
		host.ConfigFile = localPath("", path)
	}
	if n := n.get("bastion"); !n.isNull() {
		bastion := k0sctlLogin(r, n, "root")
		bastion.Name = bastion.Alias
		host.Via = &bastion
	}
	return host
}

// k0sctlRole returns a host's role, which two of its installFlags replace.
func k0sctlRole(r *reader, host node) string {
	flags := r.texts(host.get("installFlags"), "installFlags")
	on := func(flag string) bool {
		return slices.ContainsFunc(flags, func(given string) bool {
			name, value, _ := strings.Cut(strings.Replace(given, " ", "=", 1), "=")
			return name == flag && strings.Trim(value, `"'`) != "false"
		})
	}
	switch {
	case on("--enable-worker"):
		return "controller+worker"
	case on("--single"):
		return "single"
	}
	return r.field(host, "role")
}

// k0sctlGroups returns a role and the roles that it includes.
func k0sctlGroups(role string) []string {
	switch role {
	case "":
		return nil
	case "controller+worker", "single":
		return []string{role, "controller", "worker"}
	}
	return []string{role}
}
