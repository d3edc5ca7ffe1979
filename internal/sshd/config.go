package sshd

import (
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

// A Config is an sshd_config with the files that it includes. The zero value
// gives sshd's defaults.
type Config struct {
	Main    string            // the path of the first file
	Files   map[string]string // text by absolute path
	Options []string          // lines from the daemon's command line
}

// A Login is what a Match line can ask about.
type Login struct {
	Account
	Address, LocalAddress string
	LocalPort             int

	route func() bool // if set, answers for every criterion but the user and group
}

// A directive is one line of configuration.
type directive struct {
	keyword string // in lower case
	args    []string
	origin  string
}

// Settings returns the settings in force for login.
func (c Config) Settings(login Login) *Settings {
	global, matched := map[string]setting{}, map[string]setting{}
	for _, line := range c.Options {
		if d, ok := parseLine(line, "the daemon's command line"); ok {
			record(global, d)
		}
	}
	var keyFiles []string
	open := map[string]bool{} // the files being read, so that a loop ends
	var read func(file string, outer map[string]setting)
	read = func(file string, outer map[string]setting) {
		open[file] = true
		defer delete(open, file)
		into := outer // nil within a Match block that does not apply
		for _, d := range c.directives(file) {
			switch {
			case d.keyword == "match" && login.matches(d.args):
				into = matched
			case d.keyword == "match":
				into = nil
			case into == nil:
			case d.keyword != "include":
				if d.keyword == "authorizedkeysfile" {
					keyFiles = append(keyFiles, d.args...)
				}
				record(into, d)
			default:
				for _, included := range c.glob(d.args) {
					if !open[included] {
						read(included, into)
					}
				}
			}
		}
	}
	read(c.Main, global)
	maps.Copy(global, matched)
	return &Settings{values: global, login: login, keyFiles: keyFiles}
}

// keyFilesElsewhere returns the key files that account has when it comes from
// another address or to another port. It may list more than sshd ever reads.
func (c Config) keyFilesElsewhere(account Account) []string {
	files := c.Settings(Login{Account: account, route: func() bool { return false }}).KeyFiles()
	every := c.Settings(Login{Account: account, route: func() bool { return true }})
	for _, file := range every.keyFiles {
		if !strings.EqualFold(file, "none") {
			files = append(files, every.Path(file))
		}
	}
	return files
}

// Includes returns the patterns of every Include line, as absolute paths.
func (c Config) Includes() []string {
	var patterns []string
	for file := range c.Files {
		for _, d := range c.directives(file) {
			if d.keyword == "include" {
				for _, pattern := range d.args {
					patterns = append(patterns, below("/etc/ssh", pattern))
				}
			}
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func (c Config) glob(patterns []string) []string {
	var found []string
	for _, pattern := range patterns {
		for _, file := range slices.Sorted(maps.Keys(c.Files)) {
			if ok, _ := path.Match(below("/etc/ssh", pattern), path.Clean(file)); ok {
				found = append(found, file)
			}
		}
	}
	return found
}

func below(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

func (c Config) directives(file string) []directive {
	var directives []directive
	for i, line := range strings.Split(c.Files[file], "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if d, ok := parseLine(line, fmt.Sprintf("%s:%d", file, i+1)); ok {
			directives = append(directives, d)
		}
	}
	return directives
}

// parseLine passes over what is malformed, since a running sshd has not read it.
func parseLine(line, origin string) (directive, bool) {
	end := strings.IndexAny(line, " \t=")
	if end <= 0 {
		return directive{}, false
	}
	keyword, rest := strings.ToLower(line[:end]), strings.TrimPrefix(strings.TrimSpace(line[end:]), "=")
	args, err := sshconfig.Split(rest)
	if before, _, ok := strings.Cut(strings.ReplaceAll(rest, "\t#", " #"), " #"); ok {
		if uncommented, e := sshconfig.Split(before); e == nil { // or the # is within quotes
			args, err = uncommented, nil
		}
	}
	if current, ok := renamed[keyword]; ok {
		keyword = current
	}
	return directive{keyword, args, origin}, err == nil && len(args) > 0
}

func (login Login) matches(args []string) bool {
	var words []string
	for _, arg := range args {
		words = append(words, strings.SplitN(arg, "=", 2)...)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	if len(words) == 1 {
		return strings.EqualFold(words[0], "all")
	}
	for pair := range slices.Chunk(words, 2) {
		patterns, ok := strings.Split(pair[len(pair)-1], ","), false
		criterion := strings.ToLower(pair[0])
		if login.route != nil && criterion != "user" && criterion != "group" {
			criterion, ok = "", login.route()
		}
		switch criterion {
		case "user":
			ok = sshconfig.Match(login.Name, patterns...)
		case "group":
			ok = matchList(patterns, func(p string) bool {
				return slices.ContainsFunc(login.Groups, func(group string) bool { return sshconfig.Match(group, p) })
			})
		case "host", "address": // without UseDNS, a client's name is its address
			ok = MatchAddress(login.Address, patterns)
		case "localaddress":
			ok = MatchAddress(login.LocalAddress, patterns)
		case "localport":
			ok = patterns[0] == strconv.Itoa(login.LocalPort)
		}
		if !ok {
			return false
		}
	}
	return true
}

// MatchAddress reports whether address fits a list of patterns and networks.
func MatchAddress(address string, patterns []string) bool {
	ip, _ := netip.ParseAddr(address)
	return matchList(patterns, func(pattern string) bool {
		if network, err := netip.ParsePrefix(pattern); err == nil {
			return network.Contains(ip)
		}
		return sshconfig.Match(address, strings.ToLower(pattern))
	})
}

// matchList reports whether a pattern fits and no negated one does.
func matchList(patterns []string, fits func(string) bool) bool {
	found := false
	for _, pattern := range patterns {
		if pattern, negated := strings.CutPrefix(pattern, "!"); fits(pattern) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}
