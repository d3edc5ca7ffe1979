package sshconfig

import "strings"

// matchPattern reports whether s fits a pattern with * and ?. It goes back
// only to the latest *, so no pattern takes more than quadratic time.
func matchPattern(s, pattern string) bool {
	i, p, star, resume := 0, 0, -1, 0
	for i < len(s) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, i
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == s[i]):
			i++
			p++
		case star >= 0:
			resume++
			i, p = resume, star+1
		default:
			return false
		}
	}
	return strings.TrimLeft(pattern[p:], "*") == ""
}

// Match reports whether s fits one of the patterns and none that starts with
// "!". As in ssh, * stands for any text, ? for one byte, and case counts.
func Match(s string, patterns ...string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchPattern(s, pattern) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

func matchList(s, list string) bool { return Match(s, strings.Split(list, ",")...) }

// lower folds only ASCII, as ssh does.
func lower(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
		return s
	}
	folded := []byte(s)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}
