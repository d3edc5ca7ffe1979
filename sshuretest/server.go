package sshuretest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/sshure/sshure/internal/server"
)

// A Server is an SSH host in the test's own process. It serves commands, SFTP
// and forwards of TCP and unix sockets, but no terminals.
//
// It is no sandbox: commands run under the machine's sh as the current user,
// with $HOME and their working folder set to the account's home.
type Server struct {
	Endpoint

	dir  string
	stop func()
}

// NewServer starts a host. Each login reads the account's .ssh/authorized_keys
// anew, and passes over lines that have options.
func NewServer(t testing.TB, config Config) *Server {
	t.Helper()
	s := &Server{dir: TempDir(t)}
	config, s.Endpoint = config.withDefaults(t)
	var host server.Practice
	for _, key := range config.HostKeys {
		host.HostKeys = append(host.HostKeys, key.Signer)
	}
	if config.UserCA.Key != nil {
		host.UserCA = config.UserCA.PublicKey()
	}
	for _, account := range config.Accounts {
		home := s.Home(account.Name)
		writeFile(t, filepath.Join(home, ".ssh", "authorized_keys"), account.authorizedKeys(), 0o600)
		host.Accounts = append(host.Accounts, server.Account{Name: account.Name, Home: home, Password: account.Password})
	}
	listener, port := listen(t, FreePort(t))
	s.Port = port
	s.stop = during(t, func(ctx context.Context) { host.Serve(ctx, listener) })
	return s
}

// Home returns an account's home folder.
func (s *Server) Home(account string) string { return filepath.Join(s.dir, account) }

// Close ends the server and its connections before the test does.
func (s *Server) Close() { s.stop() }
