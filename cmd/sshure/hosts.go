package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/sshconfig"
)

// hosts returns the hosts that args name, ready for logins: all their settings
// are sound, and the user has been asked about unknown host keys.
func (a *app) hosts(ctx context.Context, args []string) ([]sshure.Host, error) {
	hosts, err := a.selectHosts(ctx, args)
	if err != nil {
		return nil, err
	}
	return hosts, a.askHostKeys(ctx, hosts)
}

// selectHosts is like [app.hosts] without the question, and so without a connection.
func (a *app) selectHosts(ctx context.Context, args []string) ([]sshure.Host, error) {
	if len(args) == 0 {
		return nil, badUsage("no HOST given")
	}
	hosts, err := a.findHosts(ctx, args)
	if err != nil {
		return nil, badInput(err)
	}
	return hosts, a.checkHosts(ctx, hosts)
}

// orAll lets no HOST mean the whole inventory, for verbs that change nothing.
func (a *app) orAll(args []string) []string {
	if len(args) == 0 && len(a.inventories) > 0 {
		return []string{"all"}
	}
	return args
}

// checkHosts finds bad input for any host before one is touched.
func (a *app) checkHosts(ctx context.Context, hosts []sshure.Host) error {
	var first *sshure.Result[struct{}]
	for r := range sshure.EachHost(ctx, sshure.Pace{Parallel: 16, MaxFailures: 1}, hosts, a.checkHost) {
		if r.Err != nil && (first == nil || r.Index < first.Index) {
			first = &r
		}
	}
	switch {
	case first == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return badInput(first.Err)
}

func (a *app) checkHost(ctx context.Context, host sshure.Host) (struct{}, error) {
	_, err := a.client.Resolve(ctx, host)
	return struct{}{}, err
}

func (a *app) completeHosts(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	user, prefix := "", typed
	if at := strings.LastIndexByte(typed, '@'); at >= 0 {
		user, prefix = typed[:at+1], typed[at+1:]
	}
	var matches []string
	for _, name := range a.knownNames(cmd.Context()) {
		if strings.HasPrefix(name, prefix) {
			matches = append(matches, user+name)
		}
	}
	if len(matches) == 0 {
		// After "--" the arguments are often local files.
		return nil, cobra.ShellCompDirectiveDefault
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}

// knownNames lists the hosts of the inventories, or else of ssh_config.
func (a *app) knownNames(ctx context.Context) []string {
	if len(a.inventories) == 0 {
		config, err := sshconfig.Load(a.configFile)
		if err != nil {
			return nil
		}
		return config.Aliases()
	}
	a.client = &sshure.Client{ConfigFile: a.configFile}
	defer a.client.Close()
	if a.loadInventory(ctx) != nil {
		return nil
	}
	hosts, _ := a.inventory.Select()
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}
