package gateway

import (
	"context"
	"strings"
	"sync"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshconfig"
)

// An upstream is a listed host.
type upstream struct {
	client  *sshure.Client
	host    sshure.Host
	ref     keyring.Ref
	aliases []string // the names in the list, without a user or port
	names   []string // all that a tool may call the host when it asks a bastion for it
	failed  func(sshure.Host, error)

	mu          sync.Mutex
	effortless  bool         // a login has worked, and cost no prompt or touch
	kept        *sshure.Conn // holds open one that did
	lastFailure string
}

func newUpstream(ctx context.Context, client *sshure.Client, host sshure.Host, failed func(sshure.Host, error)) (*upstream, error) {
	target, err := client.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	u := &upstream{client: client, host: host, ref: target.Ref, failed: failed}
	for _, name := range []string{host.Name, host.Alias} {
		if target, err := sshconfig.ParseTarget(name); err == nil {
			u.aliases = append(u.aliases, strings.ToLower(target.Host))
		}
	}
	u.names = append([]string{strings.ToLower(u.ref.HostName)}, u.aliases...)
	return u, nil
}

// login returns a connection for one of the tool's logins. It is a new one, since
// tools log in again to pick up a new group, unless that would trouble a person.
func (u *upstream) login(ctx context.Context) (*sshure.Conn, error) {
	u.mu.Lock()
	login := u.client.ConnectHost
	if u.effortless {
		login = u.client.LoginHost
	}
	u.mu.Unlock()

	conn, err := login(ctx, u.host)

	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil {
		if u.failed != nil && ctx.Err() == nil && err.Error() != u.lastFailure {
			u.lastFailure = err.Error()
			u.failed(u.host, err)
		}
		return nil, err
	}
	wasShared := !u.effortless
	u.effortless, u.lastFailure = !conn.Info().Interactive, ""
	if wasShared && !u.effortless && (u.kept == nil || u.kept.Broken()) {
		u.release()
		u.kept, _ = u.client.ConnectHost(ctx, u.host) // a second share of conn
	}
	return conn, nil
}

// release is called with the lock held, or once nothing else is running.
func (u *upstream) release() {
	if u.kept != nil {
		u.kept.Close()
	}
}
