package sshconfig

import "net"

// LoadIn is Load for a user with the given home, on a machine with the given system folder and DNS.
func LoadIn(path, home, system string, dns *net.Resolver) (*Config, error) {
	l := thisMachine()
	l.home, l.includeHome, l.system, l.dns = home, home, system, dns
	return load(path, l, nil)
}

// KnownOn reports whether a file may use the keyword on that operating system.
func KnownOn(goos, keyword string) bool {
	_, names := indexSpecs(goos)
	_, known := names[lower(keyword)]
	return known
}
