package proxmox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

// An APIError says that the API could not be reached, refused us or gave a bad
// reply. In the first two cases it wraps a [*sshure.LoginError].
type APIError struct {
	// Host is the endpoint's name or address.
	Host string
	Err  error
}

func (e *APIError) Error() string { return e.Err.Error() }

func (e *APIError) Unwrap() error { return e.Err }

// A statusError is a reply other than 200. Proxmox gives its reason in the status line.
type statusError struct {
	path, status string
	code         int
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the Proxmox API refused %s: %s", e.path, escape.Line(e.status))
}

// isForbidden reports whether the API's user lacks the privilege for a call.
func isForbidden(err error) bool {
	refusal, ok := errors.AsType[*statusError](err)
	return ok && refusal.code == http.StatusForbidden
}

func (a *api) refusal(path string, response *http.Response) error {
	if response.StatusCode == http.StatusUnauthorized {
		return a.noLogin(nil, a.refused, "refused "+a.credential+": "+response.Status, "check the PROXMOX_VE_* credentials, and that they have not expired")
	}
	return &APIError{a.base.Hostname(), &statusError{path, response.Status, response.StatusCode}}
}

func (a *api) malformed(path string, err error) error {
	return &APIError{a.base.Hostname(), fmt.Errorf("malformed reply from the Proxmox API to %s: %w", path, err)}
}

func (a *api) noLogin(err error, cause sshure.Cause, what, fix string) error {
	message := escape.Line(fmt.Sprintf("the Proxmox API at %s %s", a.base.Host, what))
	return &APIError{a.base.Hostname(), &sshure.LoginError{
		Hop: a.base.Hostname(), Err: err,
		Diagnosis: sshure.Diagnosis{Cause: cause, Certain: true, Message: message, Fix: fix},
	}}
}

// unreachable explains a call that got no reply.
func (a *api) unreachable(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	var (
		jump        *sshure.LoginError
		certificate *tls.CertificateVerificationError
		dns         *net.DNSError
	)
	cause, fix := sshure.ConnectionRefused, "check PROXMOX_VE_ENDPOINT, whose port is usually 8006, and that pveproxy runs there"
	switch {
	case errors.Is(err, context.Canceled), errors.As(err, &jump):
		return &APIError{a.base.Hostname(), err}
	case errors.As(err, &certificate):
		cause, fix = sshure.HostCertificateInvalid, "name the cluster's /etc/pve/pve-root-ca.pem in SSL_CERT_FILE, or set PROXMOX_VE_INSECURE=true"
	case errors.Is(err, context.DeadlineExceeded), os.IsTimeout(err) && !errors.As(err, &dns):
		cause = sshure.ConnectionTimeout
	case a.routed || a.proxied:
		cause, fix = sshure.ProxyFailed, "check that the jump host or proxy can reach "+a.base.Host
	case errors.As(err, &dns):
		cause, fix = sshure.NameNotFound, "correct the name in PROXMOX_VE_ENDPOINT"
	}
	return a.noLogin(err, cause, "cannot be reached: "+err.Error(), fix)
}
