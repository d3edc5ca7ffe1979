package main

import (
	"cmp"

	"github.com/sshure/sshure/sshconfig"
)

// suggestInclude says how plain ssh comes to use what the state has gained, unless
// it does already.
func (a *app) suggestInclude(what string) {
	generated := a.client.Keyring.ConfigFile()
	if a.json || a.dryRun || generated == "" {
		return
	}
	if config, err := sshconfig.Load(a.configFile, generated); err == nil && !config.Omitted() {
		a.screen.Stderr.Linef("for plain ssh to use %s, put this at the top of %s:\n  Include \"%s\"", what, cmp.Or(a.configFile, "~/.ssh/config"), generated)
	}
}
