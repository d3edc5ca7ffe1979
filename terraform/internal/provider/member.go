package provider

import (
	"context"
	"sync"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/keyring"
)

// A member is one host of the fleet. The first resource that needs it logs in
// for all.
type member struct {
	client *sshure.Client
	host   sshure.Host

	mu   sync.Mutex
	ref  keyring.Ref
	conn *sshure.Conn
	// failure stands for the rest of the run: asking again for each resource would
	// get this address banned.
	failure error
	waited  bool
}

// resolve returns the account and server that the host stands for.
func (m *member) resolve(ctx context.Context) (keyring.Ref, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ref == (keyring.Ref{}) {
		target, err := m.client.Resolve(ctx, m.host)
		if err != nil {
			return keyring.Ref{}, err
		}
		m.ref = target.Ref
	}
	return m.ref, nil
}

// connect returns the host's one connection, which stays open until the provider
// ends. It waits for the host for as long as patience says.
func (m *member) connect(ctx context.Context, patience time.Duration) (*sshure.Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn != nil && !m.conn.Broken() {
		return m.conn, nil
	}
	if patience > 0 && !m.waited {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		var first *sshure.Conn
		if first, m.failure = access.Wait(waiting, m.client, m.host); m.failure == nil {
			_ = first.Close()
		}
		m.waited = true
	}
	if m.failure != nil {
		return nil, m.failure
	}
	if m.conn, m.failure = m.client.ConnectHost(ctx, m.host); m.failure == nil {
		m.ref = m.conn.Target().Ref
	}
	return m.conn, m.failure
}
