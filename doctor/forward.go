package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
)

func hangUp(conn net.Conn, err error) error {
	if err == nil {
		_ = conn.Close() // that it opened is all that counts
	}
	return err
}

// dial connects through a forward. Where the server's refusal leaves the cause
// open, what was seen from inside may settle it.
func (e *exam) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := e.conn.DialContext(ctx, network, address)
	if network == "tcp" && errors.Is(err, context.DeadlineExceeded) {
		d := found(sshure.PortClosed, "check the address, and the firewalls between it and the host", "the host got no answer from %s", address)
		d.Certain = false
		return nil, unmet(d, err)
	}
	refusal, ok := errors.AsType[*sshure.NeedError](err)
	if !ok || refusal.Cause != sshure.ForwardingProhibited {
		return conn, err
	}
	keywords := []string{"DisableForwarding", "AllowTcpForwarding", "PermitOpen"}
	if network == "unix" {
		keywords = append([]string{"AllowStreamLocalForwarding"}, keywords...)
	}
	if rule := e.rule(keywords); rule != "" {
		return nil, unmet(found(sshure.ForwardingProhibited, "change "+rule, "the server does not forward to %s, because of %s", address, rule), refusal.Err)
	}
	if network == "unix" && !refusal.Certain && e.self != nil {
		if a, _ := e.ask(ctx, false, Need{kind: needSocket, arg: address}); a.word == "dead" {
			d := found(sshure.SocketMissing, "restart the service that made it", "%s is left over: nothing listens on it", address)
			d.Certain = len(e.self.server.Unreadable) == 0
			return nil, unmet(d, refusal.Err)
		}
	}
	return nil, err
}

// rule returns what restricts forwarding for this login, or "" if nothing in sight does.
func (e *exam) rule(keywords []string) string {
	if cert := pubkey.Certificate(e.conn.Info().Credential.Key); cert != nil {
		if _, permitted := cert.Extensions["permit-port-forwarding"]; !permitted {
			return "the certificate, which lacks permit-port-forwarding"
		}
	}
	if line, ok := e.line(); ok {
		for _, option := range []string{"no-port-forwarding", "restrict", "permitopen"} {
			if line.Options.Has(option) && (option != "restrict" || !line.Options.Has("port-forwarding")) {
				return fmt.Sprintf("the key's %s option (%s)", option, line.where())
			}
		}
	}
	if e.self == nil {
		return ""
	}
	for _, keyword := range keywords {
		value := e.self.settings.Get(keyword)
		restricts := value == "no" || value == "remote"
		switch keyword {
		case "DisableForwarding":
			restricts = value == "yes"
		case "PermitOpen":
			restricts = value != "any" && e.self.settings.Origin(keyword) != ""
		}
		if restricts {
			return e.self.setting(keyword)
		}
	}
	return ""
}

// docker asks the daemon behind the socket for its version.
func (e *exam) docker(ctx context.Context, path string) (string, error) {
	conn, err := e.dial(ctx, "unix", path)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }, DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 16}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker/version", nil)
	if err != nil {
		return "", err
	}
	var version struct{ Version string }
	response, err := transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		} else {
			err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&version)
		}
	}
	if err != nil {
		d := found(sshure.SocketMissing, "on the host: systemctl status docker", "%s takes connections, but Docker does not answer there: %v", path, err)
		d.Certain = false
		return "", unmet(d, nil)
	}
	return "Docker " + version.Version, nil
}
