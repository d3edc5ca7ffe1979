package sshconfig

import (
	"slices"
	"strings"
)

// Environment returns the NAME=value pairs that ssh sends for a session: those of
// environ that SendEnv names, and then SetEnv's.
func (s *Settings) Environment(environ []string) (variables []string) {
	patterns := s.List(SendEnv)
	for _, variable := range environ {
		name, _, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(patterns, func(pattern string) bool { return Match(name, pattern) }) {
			variables = append(variables, variable)
		}
	}
	return append(variables, s.List(SetEnv)...)
}
