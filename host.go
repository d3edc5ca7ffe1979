package sshure

import (
	"context"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/keyring"
)

// A Host says where to log in. Only Name is needed: the other fields add to
// the saved state and ssh_config, and win over them.
type Host struct {
	// Name is what ssh takes (alias, user@host, ssh://user@host:port), or
	// host:port or [v6]:port. It labels results.
	Name string
	// Alias, if set, is looked up in ssh_config in place of Name, which is then only
	// a label.
	Alias string
	// ConfigFile is this host's ssh_config, where the Client names none.
	ConfigFile string
	// Address, User and Port are HostName, User and Port in ssh_config.
	Address string
	User    string
	Port    int

	// As, if set, is the user to log in as, whoever else is named anywhere.
	As string
	// Route, if set, is the only route tried, and wins over everything else.
	Route *keyring.Route

	// Jump is a chain of jump hosts, as ssh -J takes it.
	Jump string
	// Via is a jump host with settings of its own. It wins over Jump.
	Via *Host
	// Proxy, if set, opens the connection to the first hop in place of TCP. Make
	// it a pointer: hosts share a connection only if theirs are the same.
	Proxy Dialer

	// IdentityFiles and CertificateFiles come before those of ssh_config.
	IdentityFiles    []string
	CertificateFiles []string
	// Options are lines of ssh_config, as ssh -o takes them.
	Options []string
	// Signers are keys held in memory. They are offered after managed keys.
	Signers []ssh.Signer
	// Password is tried after keys. It goes to this host alone.
	Password Secret
	// SudoPassword is given to sudo. The default is the login's password.
	SudoPassword Secret

	// HostKey, if set, is the only host key accepted, and known_hosts is not used.
	HostKey ssh.PublicKey
	// OnlyKey, if set, makes the login a proof of that key: it counts only if the
	// server accepted it. The private half may be in Signers, the keyring, an
	// agent or a file. Without one the server is only asked whether it would take
	// the key: the login fails, and its [Attempt] holds the answer.
	OnlyKey ssh.PublicKey

	// Probe holds keys that the server is asked about, and never given a signature
	// for, before any credential. Each gives an [Attempt], and a refused one uses
	// up one of MaxAuthTries.
	Probe []ssh.PublicKey

	// Command and SessionType are what Match command and Match sessiontype see.
	Command, SessionType string
	// Origin says where the host was described, such as "hosts.yml:12".
	Origin string
}

// A Dialer opens connections, as a [net.Dialer], a SOCKS client or a [Conn] does.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Hosts returns a Host for each name.
func Hosts(names ...string) []Host {
	hosts := make([]Host, len(names))
	for i, name := range names {
		hosts[i].Name = name
	}
	return hosts
}

// A Secret fetches a password when it is needed. Being a function, it cannot
// end up in a log or in JSON by accident.
type Secret func(context.Context) (string, error)

// Password returns a Secret that gives password.
func Password(password string) Secret {
	return func(context.Context) (string, error) { return password, nil }
}
