package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sshure/sshure"
)

// A search tries the addresses of one node.
type search struct {
	member
	witnesses []member
	seen      []string
	tried     []string // what became of each address
	// These are the first where no sshd answered, where the password was kept back,
	// and with an unknown host key. The last may be the node, so after it only
	// addresses whose keys are on file are tried.
	silent, unproven, stranger *candidate
}

// try returns the first address that is the node, or that refuses the login and
// so cannot be told from it. One whose host key is on file comes first.
func (s *search) try(ctx context.Context, addresses []string) *candidate {
	var known, unknown []*candidate
	for _, address := range addresses {
		c := s.at(address, s.witnesses)
		if ok, _ := s.client.Knows(ctx, c.Host); ok { // An error comes up again in the login.
			known = append(known, c)
		} else {
			unknown = append(unknown, c)
		}
	}
	for i, c := range slices.Concat(known, unknown) {
		if slices.Contains(s.seen, c.address()) || s.stranger != nil && i >= len(known) {
			continue
		}
		s.seen = append(s.seen, c.address())
		conn, found, err := s.probe(ctx, c.Host)
		if c.asking != nil && err != nil && silence(err) == "" && !errors.Is(err, sshure.HostKeyUnknown) {
			if c.withheld.Store(!s.answersAt(ctx, *c.asking, s.witnesses)); !c.withheld.Load() {
				c.Host, c.asking = *c.asking, nil
				conn, found, err = s.probe(ctx, c.Host)
			}
		}
		switch {
		case silence(err) != "":
			s.tried = append(s.tried, c.address()+": "+string(silence(err)))
			if s.silent == nil && c.Address != "" {
				s.silent = c
			}
		case errors.Is(err, sshure.HostKeyUnknown):
			s.stranger = c
		case err != nil && c.withheld.Load():
			s.unproven = cmp.Or(s.unproven, c)
		case err != nil:
			return c
		case names(found, s.name):
			c.proven.Store(true) // sudo may want the password
			s.logins.Store(conn, true)
			return c
		default:
			conn.Close()
			s.tried = append(s.tried, fmt.Sprintf("%s is the host %q", c.address(), found))
		}
	}
	return nil
}

// silence returns the cause of err where no sshd answered.
func silence(err error) sshure.Cause {
	if refused, ok := errors.AsType[*sshure.LoginError](err); ok && !refused.Jump && refused.Cause.Unreached() && refused.Cause != sshure.Throttled {
		return refused.Cause
	}
	return ""
}
