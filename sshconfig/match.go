package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Release is the OpenSSH that this package follows, and what Match version sees.
const Release = "OpenSSH_10.5p1"

// A criterion is one condition of a Match line.
type criterion struct {
	name     string
	negated  bool
	argument string
	patterns []string
	networks []netip.Prefix
}

func parseCriteria(args []string) ([]criterion, error) {
	var criteria []criterion
	for len(args) > 0 && !strings.HasPrefix(args[0], "#") {
		var c criterion
		var joined bool
		c.name, c.negated = strings.CutPrefix(args[0], "!")
		c.name, c.argument, joined = strings.Cut(c.name, "=")
		c.name, args = lower(c.name), args[1:]
		switch bare := c.name == "all" || c.name == "canonical" || c.name == "final"; {
		case bare && joined:
			return nil, fmt.Errorf("%s takes no argument", c.name)
		case c.name == "all" && (len(criteria) > 1 || len(args) > 0):
			return nil, errors.New("all cannot be combined with other criteria")
		case !bare:
			if !joined && len(args) > 0 {
				c.argument, args, joined = args[0], args[1:], true
			}
			if err := c.parseArgument(joined); err != nil {
				return nil, err
			}
		}
		criteria = append(criteria, c)
	}
	if criteria == nil {
		return nil, errMissing
	}
	return criteria, nil
}

func (c *criterion) parseArgument(given bool) error {
	switch c.name {
	case "host", "originalhost":
		c.argument = lower(c.argument)
	case "tagged", "command", "user", "localuser", "localnetwork", "version", "sessiontype", "exec":
	default:
		return fmt.Errorf("unknown criterion %q", c.name)
	}
	if mayBeEmpty := c.name == "tagged" || c.name == "command"; !given || c.argument == "" && !mayBeEmpty || strings.HasPrefix(c.argument, "#") {
		return fmt.Errorf("%s: %w", c.name, errMissing)
	}
	c.patterns = strings.Split(c.argument, ",")
	if c.name == "exec" {
		_, err := expander{token: (&Settings{local: new(local)}).token}.expand(c.argument)
		return err
	}
	if c.name != "localnetwork" {
		return nil
	}
	for _, text := range c.patterns {
		network, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err != nil || network != network.Masked() {
			return fmt.Errorf("%q is not a network such as 192.0.2.0/24", text)
		}
		c.networks = append(c.networks, network)
	}
	return nil
}

func (b *block) wantsFinalPass() bool {
	return slices.ContainsFunc(b.criteria, func(c criterion) bool { return c.name == "final" && !c.negated })
}

// applies reports whether b's Host or Match line selects the host.
func (r *resolver) applies(ctx context.Context, b *block) (bool, error) {
	if b.criteria == nil {
		return !b.opened || Match(r.name, b.hosts...), nil
	}
	for i := range b.criteria {
		holds, err := r.holds(ctx, &b.criteria[i])
		if err != nil {
			return false, errorAt(b.origin, "Match %s: %w", b.criteria[i].name, err)
		}
		if holds == b.criteria[i].negated {
			return false, nil
		}
	}
	return true, nil
}

func (r *resolver) holds(ctx context.Context, c *criterion) (bool, error) {
	var subject string
	switch c.name {
	case "all":
		return true, nil
	case "canonical", "final":
		return r.final, nil
	case "exec":
		return r.succeeds(ctx, c)
	case "localnetwork":
		return onNetwork(c.networks)
	case "host":
		subject = lower(r.HostName)
	case "originalhost":
		subject = lower(r.Host)
	case "user":
		subject = r.User
	case "localuser":
		subject = r.local.user
	case "version":
		subject = Release
	case "tagged":
		subject = r.Get(Tag)
	case "command":
		subject = r.command
	case "sessiontype":
		if subject = r.Get(SessionType); subject == "default" && r.command != "" {
			subject = "exec"
		} else if subject == "default" {
			subject = "shell"
		}
	}
	if subject == "" {
		return c.argument == "", nil
	}
	return Match(subject, c.patterns...), nil
}

// onNetwork reports whether an interface that is up has an address in one of networks.
func onNetwork(networks []netip.Prefix) (bool, error) {
	interfaces, err := net.Interfaces()
	for _, link := range interfaces {
		if link.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := link.Addrs()
		if err != nil {
			return false, err
		}
		for _, addr := range addrs {
			own, err := netip.ParsePrefix(addr.String())
			if err == nil && slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(own.Addr()) }) {
				return true, nil
			}
		}
	}
	return false, err
}
