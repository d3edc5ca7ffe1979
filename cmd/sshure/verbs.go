package main

import "github.com/spf13/cobra"

// verbs lists every verb, in the order of the help.
var verbs = []func(*app) *cobra.Command{
	// Finding out.
	demoCommand,
	doctorCommand,
	trustCommand,
	configCommand,

	// Daily work.
	runCommand,
	pushCommand,
	pullCommand,
	tunnelCommand,
	sshCommand,

	// Access.
	adoptCommand,
	rotateCommand,
	revokeCommand,
	keysCommand,
	stateCommand,

	// Changes that could lock us out.
	guardCommand,
	waitCommand,
	rebootCommand,
	nixosCommand,

	// Other tools.
	gatewayCommand,
	proxmoxCommand,
	rkeCommand,
}
