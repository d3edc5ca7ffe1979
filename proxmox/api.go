package proxmox

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/sshconfig"
)

const (
	apiTimeout = 30 * time.Second
	maxReply   = 32 << 20
)

// errForbidden marks a call that the API's user lacks the privilege for.
var errForbidden = errors.New("permission denied")

// api is a client for the few calls that we make, all of which only read.
type api struct {
	base   *url.URL
	client http.Client
	header http.Header
}

// newAPI returns a client that goes the way that ssh goes to route.
func newAPI(ctx context.Context, client *sshure.Client, route sshure.Host, base *url.URL, insecure bool) (*api, error) {
	target, err := client.Resolve(ctx, route)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: insecure}, //nolint:gosec // Only if the user says so.
	}
	if route.Proxy != nil || len(target.Jumps) > 0 || target.Settings.Get(sshconfig.ProxyCommand) != "" {
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
			return client.DialBeside(ctx, route, address)
		}
	}
	return &api{base: base, header: http.Header{}, client: http.Client{
		Transport: transport,
		Timeout:   apiTimeout,
		// A redirect would carry the password to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

var tokenForm = regexp.MustCompile(`^([^\s=]+@[^\s=]+![^\s=]+)=[!-~]+$`)

// login sets the header that later calls carry. It returns what to call the
// credential in messages.
func (a *api) login(ctx context.Context, c Config) (string, error) {
	switch {
	case c.Token != nil:
		token, err := c.Token(ctx)
		if err != nil {
			return "", err
		}
		m := tokenForm.FindStringSubmatch(strings.TrimPrefix(token, "PVEAPIToken="))
		if m == nil {
			return "", errors.New("the Proxmox API token must have the form USER@REALM!ID=SECRET")
		}
		a.header.Set("Authorization", "PVEAPIToken="+m[0])
		return "the token " + m[1], nil
	case c.Ticket != nil:
		ticket, err := c.Ticket(ctx)
		a.header.Set("Cookie", "PVEAuthCookie="+ticket)
		return "the ticket", err
	case c.Password == nil || c.Username == "":
		return "", errors.New("no credentials for the Proxmox API: set PROXMOX_VE_API_TOKEN, or PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD")
	}
	password, err := c.Password(ctx)
	if err != nil {
		return "", err
	}
	form := url.Values{"username": {c.Username}, "password": {password}}
	if c.OTP != "" {
		form.Set("otp", c.OTP)
	}
	reply, err := call[struct {
		Ticket  string
		NeedTFA scalar
	}](ctx, a, "/access/ticket", form)
	switch {
	case err != nil:
		return "", fmt.Errorf("logging in as %s: %w", c.Username, err)
	case reply.NeedTFA.isTrue():
		return "", fmt.Errorf("the Proxmox API wants a second factor for %s: set PROXMOX_VE_OTP, or use a token", c.Username)
	case reply.Ticket == "":
		return "", errors.New("malformed reply from the Proxmox API to /access/ticket: it has no ticket")
	}
	a.header.Set("Cookie", "PVEAuthCookie="+reply.Ticket)
	return "the user " + c.Username, nil
}

// call gets path, or posts form to it, and returns the reply's data.
func call[T any](ctx context.Context, a *api, path string, form url.Values) (data T, err error) {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, a.base.String()+"/api2/json"+path, strings.NewReader(form.Encode()))
	if err != nil {
		return data, err
	}
	request.Header = a.header.Clone()
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := a.client.Do(request)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return data, fmt.Errorf("%w\n  fix: name the cluster's /etc/pve/pve-root-ca.pem in SSL_CERT_FILE, or set PROXMOX_VE_INSECURE=true", err)
	}
	if err != nil {
		return data, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return data, fmt.Errorf("%s of the Proxmox API: %w (%s)", path, errForbidden, escape.Line(response.Status))
	}
	if response.StatusCode != http.StatusOK {
		// Proxmox gives its reason in the status line.
		return data, fmt.Errorf("the Proxmox API refused %s: %s", path, escape.Line(response.Status))
	}
	var reply struct{ Data *T }
	if err = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&reply); err == nil && reply.Data == nil {
		err = errors.New("it has no data")
	}
	if err != nil {
		return data, fmt.Errorf("malformed reply from the Proxmox API to %s: %w", path, err)
	}
	return *reply.Data, nil
}

// A scalar is a value whose JSON type varies: whatever the schema says, Proxmox
// sends booleans as 0 and 1, and some numbers as strings.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte(`"`)) {
		return json.Unmarshal(text, (*string)(s))
	}
	if string(text) != "null" {
		*s = scalar(text)
	}
	return nil
}

func (s scalar) isTrue() bool { return s == "1" || s == "true" }

// has reports whether s, a list with commas, has item.
func (s scalar) has(item string) bool { return slices.Contains(strings.Split(string(s), ","), item) }
