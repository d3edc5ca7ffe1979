package main

import (
	"context"
	"strings"
	"unicode"

	"github.com/sshure/sshure"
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

// checkHost also finds words that were not meant as names. Left to fail as
// hosts, they would not keep the work from the others.
func (a *app) checkHost(ctx context.Context, host sshure.Host) (struct{}, error) {
	target, err := a.client.Resolve(ctx, host)
	switch {
	case err != nil || a.inventory != nil:
	case unicode.Is(unicode.Dash, []rune(host.Name)[0]):
		err = badUsage("%q starts with a typeset dash; a flag needs --", host.Name)
	case host.Name == "all" && target.Settings.HostName == "all", strings.ContainsAny(target.Settings.HostName, "*?"):
		err = badUsage("%q selects hosts only with --inventory FILE", host.Name)
	}
	return struct{}{}, err
}
