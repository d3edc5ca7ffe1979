package sshd

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

// Settings are what sshd applies to one login. Keywords match in any case.
type Settings struct {
	values   map[string]setting
	login    Login
	keyFiles []string // from every line that applied, not just the one that won
}

type setting struct {
	args   []string
	origin string
}

// defaults holds the keywords that decide a login and do not default to unset.
var defaults = map[string]string{
	"allowstreamlocalforwarding":   "yes",
	"allowtcpforwarding":           "yes",
	"authenticationmethods":        "any",
	"authorizedkeysfile":           ".ssh/authorized_keys .ssh/authorized_keys2",
	"kbdinteractiveauthentication": "yes",
	"maxauthtries":                 "6",
	"passwordauthentication":       "yes",
	"permitrootlogin":              "prohibit-password",
	"port":                         "22",
	"pubkeyauthentication":         "yes",
	"strictmodes":                  "yes",
	"usepam":                       "no",
}

var renamed = map[string]string{
	"challengeresponseauthentication": "kbdinteractiveauthentication",
	"pubkeyacceptedkeytypes":          "pubkeyacceptedalgorithms",
}

// For these keywords every line counts; for the rest, the first.
var cumulative = []string{"acceptenv", "allowgroups", "allowusers", "denygroups", "denyusers", "hostkey", "listenaddress", "port"}

func record(values map[string]setting, d directive) {
	old, ok := values[d.keyword]
	if !ok {
		values[d.keyword] = setting{d.args, d.origin}
	} else if slices.Contains(cumulative, d.keyword) {
		values[d.keyword] = setting{slices.Concat(old.args, d.args), old.origin}
	}
}

// List returns a keyword's arguments. It is empty for "none".
func (s *Settings) List(keyword string) []string {
	keyword = strings.ToLower(keyword)
	value, ok := s.values[keyword]
	if !ok {
		return strings.Fields(defaults[keyword])
	}
	return slices.DeleteFunc(slices.Clone(value.args), func(arg string) bool { return strings.EqualFold(arg, "none") })
}

// Get returns List as one string. A choice such as yes or no is in lower case,
// and in its present spelling.
func (s *Settings) Get(keyword string) string {
	text := strings.Join(s.List(keyword), " ")
	switch choice := strings.ToLower(text); choice {
	case "without-password":
		return "prohibit-password"
	case "yes", "no", "prohibit-password", "forced-commands-only", "local", "remote", "all", "any":
		return choice
	}
	return text
}

// Origin returns the file and line that set keyword, or "" for a default.
func (s *Settings) Origin(keyword string) string { return s.values[strings.ToLower(keyword)].origin }

// KeyFiles returns the absolute paths of the account's authorized keys.
func (s *Settings) KeyFiles() []string {
	var files []string
	for _, file := range s.List("AuthorizedKeysFile") {
		if file = s.Path(file); !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

// Path expands the tokens of a per-account file, and makes it absolute.
func (s *Settings) Path(file string) string {
	a := s.login.Account
	file = strings.NewReplacer("%%", "%", "%h", a.Home, "%u", a.Name, "%U", strconv.Itoa(a.UID)).Replace(file)
	return below(a.Home, strings.TrimPrefix(file, "~/"))
}

// Accepts reports whether the server takes user keys that sign with algorithm,
// which is one of those that sshd allows by default.
func (s *Settings) Accepts(algorithm string) bool {
	list := s.Get("PubkeyAcceptedAlgorithms")
	if list == "" || list[0] == '+' || list[0] == '^' {
		return true
	}
	list, removed := strings.CutPrefix(list, "-")
	return sshconfig.Match(algorithm, strings.Split(list, ",")...) != removed
}

// Excludes returns the keyword that shuts the account out (DenyUsers,
// AllowUsers, DenyGroups or AllowGroups), or "" if none does.
func (s *Settings) Excludes() string {
	user := func(pattern string) bool {
		at := strings.LastIndex(pattern, "@")
		if at < 0 {
			return sshconfig.Match(s.login.Name, pattern)
		}
		return sshconfig.Match(s.login.Name, pattern[:at]) && MatchAddress(s.login.Address, strings.Split(pattern[at+1:], ","))
	}
	group := func(pattern string) bool {
		return slices.ContainsFunc(s.login.Groups, func(name string) bool { return sshconfig.Match(name, pattern) })
	}
	for _, rule := range []struct {
		keyword string
		allow   bool
		fits    func(string) bool
	}{{"DenyUsers", false, user}, {"AllowUsers", true, user}, {"DenyGroups", false, group}, {"AllowGroups", true, group}} {
		if patterns := s.List(rule.keyword); len(patterns) > 0 && slices.ContainsFunc(patterns, rule.fits) != rule.allow {
			return rule.keyword
		}
	}
	return ""
}
