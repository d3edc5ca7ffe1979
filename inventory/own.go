package inventory

import (
	"path/filepath"
	"slices"
	"strings"
)

// isOwn reports whether root is in sshure's format, rather than an Ansible
// inventory with a group that happens to be called hosts or defaults.
func isOwn(root node) bool {
	return slices.ContainsFunc(root.pairs(), func(p pair) bool {
		return (p.name == "hosts" || p.name == "defaults") && (p.value.isList() || !isAnsibleGroup(p.value))
	})
}

// readOwn reads sshure's format.
func (l *loader) readOwn(root node) error {
	var r reader
	for _, p := range r.unique(root, "the file") {
		if p.name != "defaults" && p.name != "hosts" {
			r.fail(p.key, "unknown key %q: want defaults or hosts", p.name)
		}
	}
	defaults, defaultGroups := readSettings(&r, root.get("defaults"), "defaults")
	hosts := r.unique(root.get("hosts"), "hosts")
	if len(hosts) == 0 {
		r.fail(root, "the file lists no hosts, and its defaults apply to no other file's")
	}
	if err := l.checkSize(root.at(), len(hosts)); err != nil {
		return err
	}
	for _, p := range hosts {
		settings, groups := readSettings(&r, p.value, p.name)
		names, err := l.ranges.hosts(p.name)
		if err != nil {
			r.fail(p.key, "%v", err)
		}
		shared := entry{at: p.key.at()}
		shared.merge(defaults)
		shared.merge(settings)
		for _, name := range names {
			own := shared
			own.host.Name = name
			e := l.inv.put(&own)
			l.inv.join(e, defaultGroups...)
			l.inv.join(e, groups...)
			if err := l.checkSize(p.key.at(), 0); err != nil {
				return err
			}
		}
	}
	return r.err
}

// readSettings reads the keys that a host and the defaults share.
func readSettings(r *reader, n node, what string) (e *entry, groups []string) {
	e = &entry{localJump: true}
	h, dir := &e.host, filepath.Dir(n.file)
	paths := func(p pair) (paths []string) {
		for _, path := range r.texts(p.value, p.name) {
			paths = append(paths, localPath(dir, path))
		}
		return paths
	}
	for _, p := range r.unique(n, what) {
		switch p.name {
		case "address":
			h.Address = r.text(p.value, p.name)
		case "user":
			h.User = r.text(p.value, p.name)
		case "port":
			h.Port = r.port(p.value)
		case "jump":
			h.Jump = strings.ReplaceAll(strings.Join(r.texts(p.value, p.name), ","), " ", "")
		case "identity_file":
			h.IdentityFiles = paths(p)
		case "certificate_file":
			h.CertificateFiles = paths(p)
		case "options":
			h.Options = r.options(p.value)
		case "groups":
			groups = r.texts(p.value, p.name)
		case "password_env", "password_file", "password_command":
			if h.Password != nil {
				r.fail(p.key, "%s is a second source of a password for %s", p.name, what)
			}
			h.Password = readPassword(r, p, dir)
		case "password":
			r.fail(p.key, `unknown key "password": to keep it out of the file, use password_env, password_file or password_command`)
		default:
			r.fail(p.key, "unknown key %q: want address, user, port, jump, identity_file, certificate_file, options, groups, password_env, password_file or password_command", p.name)
		}
	}
	return e, groups
}
