package sshconfig

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sshure/sshure/internal/nss"
)

// canonicalize gives HostName its final form: an address in its usual
// spelling, or a name in lower case, completed as CanonicalizeHostname says.
func (s *Settings) canonicalize(ctx context.Context) error {
	if addr, ok := parseAddress(s.HostName); ok {
		if !strings.EqualFold(addr.String(), s.HostName) {
			s.HostName = addr.String()
		}
		return nil
	}
	if strings.ContainsAny(s.HostName, "%:") || strings.Trim(s.HostName, "0123456789.") == "" {
		return nil // ssh leaves alone what looks like an address.
	}
	s.HostName = lower(s.HostName)
	mode := s.Get(CanonicalizeHostname)
	if mode == "no" || mode == "yes" && (s.Get(ProxyCommand) != "" || s.Get(ProxyJump) != "") {
		return nil
	}
	var names []string
	switch {
	case strings.HasSuffix(s.HostName, "."):
		names = []string{s.HostName}
	case strings.Count(s.HostName, ".") > s.Int(CanonicalizeMaxDots):
		s.followCNAME(ctx, s.HostName)
		return nil
	default:
		for _, domain := range s.List(CanonicalDomains) {
			names = append(names, s.HostName+"."+domain+".")
		}
	}
	network := map[string]string{"any": "ip", "inet": "ip4", "inet6": "ip6"}[s.Get(AddressFamily)]
	for _, name := range names {
		if _, err := s.local.dns.LookupNetIP(ctx, network, name); err == nil || s.local.dns == nil && nss.Lookup(ctx, name) != nil {
			s.HostName = strings.TrimSuffix(name, ".")
			s.followCNAME(ctx, name)
			return nil
		}
	}
	if err := ctx.Err(); err != nil {
		return errorAt(s.Origin(CanonicalizeHostname), "CanonicalizeHostname: %w", err)
	}
	if !s.Bool(CanonicalizeFallbackLocal) {
		return errorAt(s.Origin(CanonicalizeFallbackLocal), "CanonicalizeFallbackLocal is off: %w",
			&net.DNSError{Err: "not found in CanonicalDomains", Name: s.HostName, IsNotFound: true})
	}
	s.followCNAME(ctx, s.HostName)
	return nil
}

// followCNAME replaces HostName with the name that DNS gives for name, if
// CanonicalizePermittedCNAMEs allows it.
func (s *Settings) followCNAME(ctx context.Context, name string) {
	rules := s.List(CanonicalizePermittedCNAMEs)
	if len(rules) == 0 {
		return
	}
	target, err := s.local.dns.LookupCNAME(ctx, name)
	if err == nil {
		target, err = domain(target)
	}
	for _, rule := range rules {
		if from, to, _ := strings.Cut(rule, ":"); err == nil && matchList(s.HostName, from) && matchList(target, to) {
			s.HostName = target
			return
		}
	}
}

// parseAddress also takes the forms of inet_aton(3), such as 127.1 and 0x7f000001.
func parseAddress(name string) (netip.Addr, bool) {
	if name == "" || (name[0] < '0' || name[0] > '9') && !strings.Contains(name, ":") {
		return netip.Addr{}, false
	}
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr, true
	}
	parts := strings.Split(name, ".")
	if len(parts) > 4 || strings.ContainsAny(name, "_oO") {
		return netip.Addr{}, false
	}
	var sum uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i // The last part fills the bytes that are left.
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || strings.HasPrefix(lower(part), "0b") {
			return netip.Addr{}, false
		}
		sum = sum<<bits | n
	}
	return netip.AddrFromSlice(binary.BigEndian.AppendUint64(nil, sum)[4:])
}
