package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure/inventory"
	"github.com/sshure/sshure/sshconfig"
)

// completeHosts completes a HOST, which may follow a user and an @.
func (a *app) completeHosts(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	// Cobra adds a "--" of its own when it completes, so the flags cannot tell.
	if slices.Contains(a.args[:len(a.args)-1], "--") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if cmd.DisableFlagParsing && len(args) > 0 {
		if last := args[len(args)-1]; last == "-F" || last == "-i" || last == "-E" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if i := slices.Index(args, "-F"); i >= 0 {
			a.configFile = args[i+1]
		}
	}
	at := strings.LastIndexByte(typed, '@') + 1
	var matches []string
	for _, name := range a.knownNames() {
		if strings.HasPrefix(name, typed) {
			matches = append(matches, name)
		} else if len(a.inventories) == 0 && strings.HasPrefix(name, typed[at:]) {
			matches = append(matches, typed[:at]+name)
		}
	}
	if len(matches) == 0 {
		// Some verbs take a file.
		return nil, cobra.ShellCompDirectiveDefault
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}

// knownNames lists the hosts and groups of the inventory files, or else the
// hosts of ssh_config. A key press logs in nowhere, so no cluster is asked.
func (a *app) knownNames() []string {
	if len(a.inventories) == 0 {
		config, err := sshconfig.Load(a.configFile)
		if err != nil {
			return nil
		}
		return config.Aliases()
	}
	inv, err := inventory.Load(a.inventoryFiles()...)
	if err != nil {
		return nil
	}
	return inv.Names()
}
