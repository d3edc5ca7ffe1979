package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/hostkey"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

func trustCommand(a *app) *cobra.Command {
	t := &truster{app: a}
	cmd := &cobra.Command{
		Use:   "trust HOST... [--fingerprint FP]... [--replace]",
		Short: "Record host keys in known_hosts",
		Long: `Fetches each host's key without logging in, and records it where ssh would. Unknown
jump hosts on the way are recorded too. With --fingerprint, only a key that matches is.

A key that has changed is recorded only with --replace, which needs the
fingerprint or a yes on the terminal. A revoked key never is.`,
		Example: `  sshure trust 'web[01-20]'
  sshure trust web1 --replace --fingerprint SHA256:Qx7...`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if t.replace && len(t.fingerprints) == 0 && !a.asker.Available() {
				return badUsage("--replace needs --fingerprint, or a terminal to ask on")
			}
			hosts, err := a.selectHosts(cmd.Context(), args)
			if err != nil {
				return err
			}
			return eachHost(cmd.Context(), a, hosts, report.View[trusted]{Text: t.text}, t.trust)
		},
	}
	cmd.Flags().Func("fingerprint", "accept only the key with fingerprint `FP`; may repeat", t.addFingerprint)
	cmd.Flags().BoolVar(&t.replace, "replace", false, "replace a key that has changed")
	return takesDryRun(cmd)
}

type truster struct {
	app          *app
	fingerprints []string
	replace      bool
}

// trusted is what became of one hop's key.
type trusted struct {
	Action      string    `json:"action"` // known, added or replaced
	Name        string    `json:"name"`
	Type        string    `json:"type"`
	Fingerprint string    `json:"fingerprint"`
	Others      []string  `json:"others,omitempty"` // lines that still list another key after a replacement
	Jumps       []trusted `json:"jumps,omitempty"`  // those recorded on the way
}

var fingerprintForm = regexp.MustCompile(`(?i)^(?:(?:SHA256:)?([a-z0-9+/]{43})=?|(?:MD5:)?((?:[0-9a-f]{2}:){15}[0-9a-f]{2}))$`)

func (t *truster) addFingerprint(text string) error {
	switch match := fingerprintForm.FindStringSubmatch(strings.TrimSpace(text)); {
	case match == nil:
		return errors.New("want a fingerprint such as SHA256:Qx7..., as ssh-keygen -l prints it")
	case match[1] != "":
		t.fingerprints = append(t.fingerprints, "SHA256:"+match[1])
	default:
		t.fingerprints = append(t.fingerprints, strings.ToLower(match[2]))
	}
	return nil
}

func (t *truster) matches(key ssh.PublicKey) bool {
	key = pubkey.Plain(key)
	return slices.Contains(t.fingerprints, ssh.FingerprintSHA256(key)) || slices.Contains(t.fingerprints, ssh.FingerprintLegacyMD5(key))
}

// trust records the keys of the hops to host, one hop at a time.
func (t *truster) trust(ctx context.Context, host sshure.Host) (trusted, error) {
	var jumps []trusted
	for {
		key, err := t.fetch(ctx, host)
		if err != nil {
			return trusted{}, err
		}
		// A known_hosts such as /dev/null keeps nothing.
		if key.Jump && slices.ContainsFunc(jumps, func(j trusted) bool { return j.Name == key.Name }) {
			return trusted{}, key.Problem
		}
		action, err := t.record(ctx, key)
		if err != nil {
			return trusted{}, err
		}
		result := trusted{Action: action, Name: key.Name, Type: pubkey.Plain(key.Key).Type(), Fingerprint: pubkey.Fingerprint(key.Key)}
		if action == "replaced" && !t.app.dryRun {
			result.Others = key.Others()
		}
		if !key.Jump || t.app.dryRun {
			result.Jumps = jumps
			return result, nil
		}
		jumps = append(jumps, result)
	}
}

// fetch returns the key that a login would meet, or else another of the host's
// keys, if the user has the fingerprint of that one.
func (t *truster) fetch(ctx context.Context, host sshure.Host) (*sshure.HostKey, error) {
	key, err := t.app.client.HostKey(ctx, host)
	if err != nil || key.Jump || len(t.fingerprints) == 0 || t.matches(key.Key) {
		return key, err
	}
	for _, family := range []string{"ssh-ed25519", "ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521", "rsa-sha2-512,rsa-sha2-256"} {
		if slices.ContainsFunc(strings.Split(family, ","), func(a string) bool { return knownhosts.KeyType(a) == pubkey.Plain(key.Key).Type() }) {
			continue
		}
		narrowed := host
		narrowed.Options = append([]string{sshconfig.Option(sshconfig.HostKeyAlgorithms, family)}, host.Options...)
		other, err := t.app.client.HostKey(ctx, narrowed)
		if err != nil || !t.matches(other.Key) {
			continue
		}
		if key.Problem == nil && other.Problem != nil {
			break // the fingerprint does not vouch for the key that is in use
		}
		return other, nil
	}
	return key, nil
}

func (t *truster) record(ctx context.Context, key *sshure.HostKey) (action string, err error) {
	problem := key.Problem
	switch {
	case problem != nil && problem.Cause == sshure.HostKeyRevoked:
		return "", problem
	case len(t.fingerprints) > 0 && !t.matches(key.Key):
		return "", mismatch(key)
	case problem == nil:
		return "known", nil
	case problem.Cause == sshure.HostKeyUnknown && t.app.dryRun:
		return "added", nil
	case problem.Cause == sshure.HostKeyUnknown:
		return "added", key.Trust()
	case !t.replace || key.Jump:
		return "", problem
	case t.app.dryRun:
		return "replaced", nil
	}
	if len(t.fingerprints) == 0 {
		yes, err := t.app.confirm(ctx, fmt.Sprintf("Warning: %s.\n%s now shows:\n  %s\nTrust this key from now on?", problem.Message, escape.Line(key.Hop), hostkey.Describe(key.Key)))
		if !yes {
			return "", cmp.Or[error](err, problem)
		}
	}
	return "replaced", key.Replace()
}

func mismatch(key *sshure.HostKey) error {
	d := sshure.Diagnosis{
		Cause: sshure.HostKeyChanged, Certain: true,
		Message: "the host's key is " + hostkey.Describe(key.Key) + ", which --fingerprint does not name",
		Fix:     "compare it with ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub on the host's console; if it is not there, another machine is answering",
	}
	if key.Jump {
		d = key.Problem.Diagnosis
	}
	return &sshure.LoginError{Diagnosis: d, Hop: key.Hop, Jump: key.Jump}
}

func (t *truster) text(r trusted) string {
	action := r.Action
	if t.app.dryRun && action != "known" {
		action = "would be " + action
	}
	text := fmt.Sprintf("%s as %s\n%s %s", action, r.Name, r.Type, r.Fingerprint)
	for _, line := range r.Others {
		text += "\nthe old key still passes: remove it from " + escape.Line(line)
	}
	for _, jump := range r.Jumps {
		text += "\njump host " + t.text(jump)
	}
	return text
}
