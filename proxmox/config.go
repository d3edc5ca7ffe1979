package proxmox

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// A Config says how to reach a cluster's API and its nodes.
type Config struct {
	// Endpoint is the API's address, such as https://pve1:8006/.
	Endpoint string
	// Insecure turns off the check of the API's TLS certificate.
	Insecure bool
	// Token (user@realm!id=secret), Ticket, or Username and Password log in to
	// the API. The first that is set is used.
	Token, Ticket, Password sshure.Secret
	Username, OTP           string

	// Node holds the settings that all nodes share. Its Password is for those
	// that have none of their own.
	Node sshure.Host
	// Known are hosts described elsewhere. If one of them is the endpoint's, the
	// API is reached through its jump hosts.
	Known []sshure.Host
}

// FromEnv reads the PROXMOX_VE_* variables of Proxmox's Terraform provider.
func FromEnv() (Config, error) {
	env := func(name string) string { return os.Getenv("PROXMOX_VE_" + name) }
	secret := func(value string) sshure.Secret {
		if value == "" {
			return nil
		}
		return sshure.Password(value)
	}
	c := Config{
		Endpoint: strings.TrimSpace(env("ENDPOINT")),
		Token:    secret(strings.TrimSpace(env("API_TOKEN"))),
		Ticket:   secret(strings.TrimSpace(env("AUTH_TICKET"))),
		Password: secret(env("PASSWORD")),
		Username: env("USERNAME"),
		OTP:      env("OTP"),
		Node:     sshure.Host{User: env("SSH_USERNAME"), Password: secret(env("SSH_PASSWORD"))},
	}
	if c.Endpoint == "" {
		return c, errors.New("PROXMOX_VE_ENDPOINT is not set: it is the API's address, such as https://pve1:8006/")
	}
	if text := strings.ToLower(env("INSECURE")); text != "" {
		var err error
		if c.Insecure, err = strconv.ParseBool(text); err != nil {
			return c, fmt.Errorf("PROXMOX_VE_INSECURE is %q: want true or false", text)
		}
	}
	if text := env("SSH_PRIVATE_KEY"); text != "" {
		signer, err := ssh.ParsePrivateKey([]byte(strings.TrimSpace(text)))
		if err != nil {
			return c, fmt.Errorf("PROXMOX_VE_SSH_PRIVATE_KEY must be the text of an unencrypted key: %w", err)
		}
		c.Node.Signers = []ssh.Signer{signer}
	}
	if socket := env("SSH_AUTH_SOCK"); socket != "" {
		c.Node.Options = []string{sshconfig.Option(sshconfig.IdentityAgent, socket)}
	}
	if server := env("SSH_SOCKS5_SERVER"); server != "" {
		var auth *proxy.Auth
		if user := env("SSH_SOCKS5_USERNAME"); user != "" {
			auth = &proxy.Auth{User: user, Password: env("SSH_SOCKS5_PASSWORD")}
		}
		dialer, err := proxy.SOCKS5("tcp", server, auth, &net.Dialer{})
		if err != nil {
			return c, fmt.Errorf("PROXMOX_VE_SSH_SOCKS5_SERVER: %w", err)
		}
		c.Node.Proxy = dialer.(proxy.ContextDialer)
	}
	return c, nil
}

// endpoint returns the API's address without a path.
func (c Config) endpoint() (*url.URL, error) {
	u, err := url.Parse(c.Endpoint)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the Proxmox endpoint must have the form https://HOST:PORT/")
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

// account returns the Linux user whose password logs in to the API, or "". Only
// the realm pam holds Linux users.
func (c Config) account() string {
	user, pam := strings.CutSuffix(c.Username, "@pam")
	if !pam || c.Token != nil || c.Ticket != nil {
		return ""
	}
	return user
}
