package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/access"
	"github.com/sshure/sshure/authkeys"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
)

// A keyChange is what adopt, rotate and revoke share.
type keyChange struct {
	*app
	options     access.Options
	revoking    bool
	rescueFiles []string
}

func (k *keyChange) rescueFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&k.rescueFiles, "rescue-key", nil, "also install the public keys in `FILE`, whose private halves are kept elsewhere")
}

func (k *keyChange) expiryFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&k.options.Expiry), "expiry", "", "`keep|drop` an expiry-time on our key's line")
}

func (k *keyChange) run(ctx context.Context, args []string, start func(context.Context, *sshure.Client, []sshure.Host, access.Options) iter.Seq[sshure.Result[access.Report]]) error {
	if !slices.Contains([]access.Expiry{"", access.KeepExpiry, access.DropExpiry}, k.options.Expiry) {
		return badUsage("--expiry takes keep or drop")
	}
	for _, file := range k.rescueFiles {
		entries, err := authkeys.ReadKeys(file)
		if err != nil {
			return badInput(err)
		}
		for _, entry := range entries {
			if _, ok := entry.Key.(*ssh.Certificate); ok {
				return badInput(fmt.Errorf("%s:%d: sshd takes no certificate as an authorized key", file, entry.Line))
			}
		}
		k.options.Rescue = append(k.options.Rescue, entries...)
	}
	hosts, err := k.hosts(ctx, args)
	if err != nil {
		return err
	}
	k.options.Sudo, k.options.DryRun, k.options.Consent = k.sudo, k.dryRun, k.consentToOnlyWay
	managed := false
	err = show(k.app, len(hosts), report.View[access.Report]{Text: func(r access.Report) string {
		managed = managed || r.Key != ""
		return k.describe(r)
	}}, start(ctx, k.client, hosts, k.options))
	if managed {
		k.suggestInclude("the managed keys")
	}
	return err
}

// consentToOnlyWay answers for the hosts that need it; the others go ahead.
func (k *keyChange) consentToOnlyWay(ctx context.Context, question string) error {
	switch {
	case k.yes:
		return nil
	case !k.asker.Available():
		return errors.New("there is no terminal to ask")
	}
	agreed, err := k.confirm(ctx, question)
	if err == nil && !agreed {
		return errors.New("not agreed to")
	}
	return err
}

func (k *keyChange) describe(r access.Report) string {
	var lines []string
	switch {
	case r.Installed != "" && r.DryRun:
		lines = append(lines, "would have "+cmp.Or(r.Key, "a new key")+" in "+r.Installed)
	case r.Installed != "":
		lines = append(lines, fmt.Sprintf("installed %s in %s", r.Key, r.Installed))
	case r.Key != "":
		lines = append(lines, "has "+r.Key)
	}
	for _, key := range r.Rescue {
		lines = append(lines, "with the rescue key "+key)
	}
	for _, removal := range r.Removed {
		text := fmt.Sprintf("%s is in no key file of %s", removal.Key, removal.User)
		if k.revoking && k.sudo && !slices.ContainsFunc(r.Removed, func(other access.Removal) bool { return other.Key == removal.Key && other.User != removal.User }) {
			text += ", or of any other account"
		}
		if files := strings.Join(removal.Files, " and "); r.DryRun && files != "" {
			text = fmt.Sprintf("would remove %s from %s", removal.Key, files)
		} else if files != "" {
			text = fmt.Sprintf("removed %s from %s", removal.Key, files)
		} else if removal.KeptBy != "" {
			continue // the error says it all
		}
		if removal.Refused {
			text += "; it is refused"
		}
		lines = append(lines, text)
	}
	if k.revoking && !k.sudo && len(lines) > 0 {
		lines = append(lines, "other accounts were not looked at; --sudo covers them")
	}
	return cmp.Or(strings.Join(lines, "\n"), "nothing to change")
}
