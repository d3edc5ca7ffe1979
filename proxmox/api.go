package proxmox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

const (
	apiTimeout = 30 * time.Second
	maxReply   = 32 << 20
)

// api is a client for the few calls that we make, all of which only read.
type api struct {
	base   *url.URL
	client http.Client
	header http.Header
	// routed is set if it is reached by ssh's jump hosts or proxy, and proxied if by HTTPS_PROXY.
	routed, proxied bool
	// credential is what to call the login in messages, and refused is the cause if it fails.
	credential string
	refused    sshure.Cause
}

// newAPI returns a client that goes the way that ssh goes to route.
func newAPI(ctx context.Context, client *sshure.Client, route sshure.Host, base *url.URL, insecure bool) (*api, error) {
	target, err := client.Resolve(ctx, route)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: insecure}} //nolint:gosec // Only if the user says so.
	a := &api{base: base, header: http.Header{}, client: http.Client{
		Transport: transport,
		Timeout:   cmp.Or(client.LoginTimeout, apiTimeout),
		// A redirect would carry the password to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if a.routed = route.Proxy != nil || len(target.Jumps) > 0 || target.Settings.Get(sshconfig.ProxyCommand) != ""; a.routed {
		transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
			return client.DialBeside(ctx, route, address)
		}
		return a, nil
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: base})
	transport.Proxy, a.proxied = http.ProxyURL(proxy), proxy != nil
	return a, err
}

var tokenForm = regexp.MustCompile(`^([^\s=]+@[^\s=]+![^\s=]+)=[!-~]+$`)

// login sets the header that later calls carry.
func (a *api) login(ctx context.Context, c Config) error {
	switch {
	case c.Token != nil:
		token, err := c.Token(ctx)
		if err != nil {
			return err
		}
		m := tokenForm.FindStringSubmatch(strings.TrimPrefix(token, "PVEAPIToken="))
		if m == nil {
			return errors.New("the Proxmox API token must have the form USER@REALM!ID=SECRET")
		}
		a.header.Set("Authorization", "PVEAPIToken="+m[0])
		a.credential, a.refused = "the token "+m[1], sshure.KeyRefused
		return nil
	case c.Ticket != nil:
		ticket, err := c.Ticket(ctx)
		a.header.Set("Cookie", "PVEAuthCookie="+ticket)
		a.credential, a.refused = "the ticket", sshure.KeyRefused
		return err
	case c.Password == nil || c.Username == "":
		return errors.New("no credentials for the Proxmox API: set PROXMOX_VE_API_TOKEN, or PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD")
	}
	password, err := c.Password(ctx)
	if err != nil {
		return err
	}
	a.credential, a.refused = "the login of "+c.Username, sshure.PasswordRefused
	form := url.Values{"username": {c.Username}, "password": {password}}
	// From version 8 Proxmox wants a code's kind in front of it, and before that it wants none.
	if c.OTP != "" && !strings.Contains(c.OTP, ":") {
		form.Set("otp", "totp:"+c.OTP)
		if err := a.getTicket(ctx, form); !errors.Is(err, sshure.PasswordRefused) && !errors.Is(err, sshure.SecondFactorRequired) {
			return err
		}
	}
	if c.OTP != "" {
		form.Set("otp", c.OTP)
	}
	return a.getTicket(ctx, form)
}

func (a *api) getTicket(ctx context.Context, form url.Values) error {
	reply, err := call[struct {
		Ticket  string
		NeedTFA scalar
	}](ctx, a, "/access/ticket", form)
	switch {
	case err != nil:
		return err
	case reply.NeedTFA.isTrue():
		return a.noLogin(nil, sshure.SecondFactorRequired, "wants a second factor for "+a.credential, "set PROXMOX_VE_OTP, or use a token")
	case reply.Ticket == "":
		return a.malformed("/access/ticket", errors.New("it has no ticket"))
	}
	a.header.Set("Cookie", "PVEAuthCookie="+reply.Ticket)
	return nil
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
	if err != nil {
		return data, a.unreachable(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return data, a.refusal(path, response)
	}
	var reply struct{ Data *T }
	body := &io.LimitedReader{R: response.Body, N: maxReply}
	if err = json.NewDecoder(body).Decode(&reply); err != nil && body.N == 0 {
		err = errors.New("it is larger than the limit of 32 MiB")
	} else if err == nil && reply.Data == nil {
		err = errors.New("it has no data")
	}
	if err != nil {
		return data, a.malformed(path, err)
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
