//go:build !linux && !darwin

package sshcmd

// terminalModes leaves the host's terminal at its defaults.
func terminalModes() []byte { return nil }
