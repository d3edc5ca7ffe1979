package server

import (
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/pubkey"
)

// A Practice is a host made of folders. It checks credentials as sshd does, but
// whoever gets in runs commands as this process's user.
type Practice struct {
	Accounts []Account
	HostKeys []ssh.Signer
	UserCA   ssh.PublicKey // if set, its certificates are trusted
	Env      []string      // further variables for commands

	// PasswordsOnly turns off logins by key. Passwords are on if an account has one.
	PasswordsOnly bool
	// SawPassword, if set, is told every password that a client sends.
	SawPassword func(password string)
}

// An Account is a user of a [Practice] host.
type Account struct {
	Name     string
	Home     string // its .ssh/authorized_keys is read at each login; lines with options are not honoured
	Password string
}

var errRefused = errors.New("refused")

// Serve serves listener until ctx ends.
func (p *Practice) Serve(ctx context.Context, listener net.Listener) {
	config := &ssh.ServerConfig{
		ServerVersion: "SSH-2.0-sshure_practice",
		// No SHA-1, as in OpenSSH since 8.8.
		PublicKeyAuthAlgorithms: ssh.SupportedAlgorithms().PublicKeyAuths,
	}
	if !p.PasswordsOnly {
		config.PublicKeyCallback = p.checkKey
	}
	if slices.ContainsFunc(p.Accounts, func(a Account) bool { return a.Password != "" }) {
		config.PasswordCallback = p.checkPassword
	}
	for _, key := range p.HostKeys {
		config.AddHostKey(key)
	}
	Accept(ctx, listener, func(conn net.Conn) {
		Serve(ctx, conn, config, func(user string) Backend {
			account, _ := p.account(user)
			return &local{account: account, env: p.Env}
		})
	})
}

func (p *Practice) account(name string) (Account, bool) {
	i := slices.IndexFunc(p.Accounts, func(a Account) bool { return a.Name == name })
	if i < 0 {
		return Account{}, false
	}
	return p.Accounts[i], true
}

func (p *Practice) checkPassword(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
	if p.SawPassword != nil {
		p.SawPassword(string(password))
	}
	account, _ := p.account(conn.User())
	if account.Password == "" || subtle.ConstantTimeCompare(password, []byte(account.Password)) != 1 {
		return nil, errRefused
	}
	return nil, nil
}

func (p *Practice) checkKey(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
	account, ok := p.account(conn.User())
	if !ok {
		return nil, errRefused
	}
	if _, ok := key.(*ssh.Certificate); ok {
		checker := ssh.CertChecker{IsUserAuthority: func(ca ssh.PublicKey) bool { return p.UserCA != nil && pubkey.Same(ca, p.UserCA) }}
		return checker.Authenticate(conn, key)
	}
	rest, err := os.ReadFile(filepath.Join(account.Home, ".ssh", "authorized_keys"))
	for err == nil {
		var authorized ssh.PublicKey
		var options []string
		authorized, _, options, rest, err = ssh.ParseAuthorizedKey(rest)
		if err == nil && len(options) == 0 && pubkey.Same(key, authorized) {
			return nil, nil
		}
	}
	return nil, errRefused
}
