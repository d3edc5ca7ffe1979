package hostkey

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/knownhosts"
	"github.com/sshure/sshure/sshconfig"
)

// Values of StrictHostKeyChecking, besides "yes".
const (
	modeOff       = "no"
	modeAsk       = "ask"
	modeAcceptNew = "accept-new"
)

func (c *Check) mode() string {
	mode := c.settings.Get(sshconfig.StrictHostKeyChecking)
	if mode == modeAsk && c.options.AcceptNew {
		return modeAcceptNew
	}
	return mode
}

// Verify decides whether to go on with a host that presents key. It may ask,
// and may record the key. remote is nil for a host reached through a proxy.
// A refusal is an [*Error].
func (c *Check) Verify(remote net.Addr, key ssh.PublicKey) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.accepted != nil {
		// x/crypto calls again at each new key exchange, when nobody is there to ask.
		if pubkey.Same(pubkey.Plain(c.accepted), pubkey.Plain(key)) {
			return nil
		}
		return c.Inspect(remote, key)
	}
	f, err := c.inspect(remote, key)
	if err == nil && (f.problem != nil || f.addressProblem != nil) && c.mode() == modeAsk && c.options.Ask != nil {
		c.verifier.asking.Lock()
		defer c.verifier.asking.Unlock()
		f, err = c.inspect(remote, key)
	}
	if err != nil {
		return err
	}
	if err := c.decide(f, key); err != nil {
		return err
	}
	c.accepted, c.address = key, f.address
	return nil
}

func (c *Check) decide(f finding, key ssh.PublicKey) error {
	mode := c.mode()
	if f.final {
		return f.problem
	}
	if f.problem != nil && (f.problem.Kind == Changed || f.problem.Kind == Revoked) {
		if mode != modeOff {
			return f.problem
		}
		c.suspect = true
		c.warnings = append(c.warnings, f.problem.Error()+"; StrictHostKeyChecking=no lets it pass, without passwords or forwarding")
		return nil
	}
	if f.addressProblem != nil {
		if mode == modeOff {
			c.warnings = append(c.warnings, f.addressProblem.Error())
		} else if err := c.confirm(f.addressProblem, "Warning: "+f.addressProblem.Error()+"."); err != nil {
			return err
		}
	}
	c.update = f.update
	if f.problem != nil {
		if err := c.admit(f.problem); err != nil {
			return err
		}
	}
	if f.addressNew && (f.update || c.added) {
		if err := c.write(f.address, key, false); err != nil {
			c.warnings = append(c.warnings, notRecorded(f.address, err))
		}
	}
	return nil
}

// NotRecorded is in the warning about a new key that could not be saved.
const NotRecorded = "was not recorded"

func notRecorded(name string, err error) string {
	return fmt.Sprintf("the host key of %s %s: %v", name, NotRecorded, err)
}

// admit applies the policy to a key that nothing on file vouches for or against.
func (c *Check) admit(problem *Error) error {
	if len(c.paths(sshconfig.UserKnownHostsFile)) == 0 {
		problem.Reason += ", and UserKnownHostsFile is none"
		return problem
	}
	files, _ := c.files(sshconfig.UserKnownHostsFile, sshconfig.GlobalKnownHostsFile)
	for _, file := range files {
		// The lines that are not read may hold another key for the host, or revoke this one.
		if err := file.Flaw(c.name); err != nil && c.mode() != modeOff {
			problem.Reason += "; " + escape.Line(err.Error())
			return problem
		}
	}
	if mode := c.mode(); mode != modeOff && mode != modeAcceptNew {
		c.explain(problem)
		if err := c.confirm(problem, c.question(problem)); err != nil {
			return err
		}
		c.update = true
	} else if problem.Kind == BadCertificate {
		c.warnings = append(c.warnings, problem.Reason+"; its key was accepted as new")
	}
	err := c.write(c.name, problem.Key, false)
	if conflict, ok := errors.AsType[*knownhosts.ConflictError](err); ok && c.mode() != modeOff {
		return c.refuse(Changed, problem.Key, conflict.Entry.Where(), "the host key of %s is %s, but another login has just recorded %s", c.name, Describe(problem.Key), Describe(conflict.Entry.Key))
	} else if err != nil {
		c.suspect = ok
		c.warnings = append(c.warnings, notRecorded(c.name, err))
	}
	c.added = err == nil
	return nil
}

// explain adds to the refusal of an unknown key why its line may have been missed.
func (c *Check) explain(problem *Error) {
	files, unread := c.files(sshconfig.UserKnownHostsFile, sshconfig.GlobalKnownHostsFile)
	for _, err := range unread {
		problem.Reason += "; " + escape.Line(err.Error())
	}
	for _, file := range files {
		if bad := file.Malformed(c.name); len(bad) > 0 {
			problem.Reason += "; the line for it at " + escape.Line(bad[0].Where()) + " is malformed"
		}
	}
}

func (c *Check) question(problem *Error) string {
	text := fmt.Sprintf("The authenticity of host %s can't be established.\nIts key is %s.", escape.Line(c.name), Describe(problem.Key))
	if problem.Kind == BadCertificate {
		text += "\nWarning: " + problem.Reason + "."
	}
	files, _ := c.files(sshconfig.UserKnownHostsFile, sshconfig.GlobalKnownHostsFile)
	for _, file := range files {
		if same := file.Holding(pubkey.Plain(problem.Key)); len(same) > 0 && same[0].Marker == knownhosts.Plain {
			text += "\nThe same key is on file under another name at " + escape.Line(same[0].Where()) + "."
		}
	}
	return text
}

// confirm returns problem unless the user may be asked and says yes.
func (c *Check) confirm(problem *Error, text string) error {
	if c.mode() != modeAsk || c.options.Ask == nil || c.settings.Bool(sshconfig.BatchMode) {
		return problem
	}
	yes, err := c.options.Ask(text+"\nAre you sure you want to continue connecting (yes/no/[fingerprint])? ", pubkey.Fingerprint(problem.Key))
	if err != nil || !yes {
		return errors.Join(problem, err)
	}
	return nil
}

// Suspect reports that StrictHostKeyChecking=no let a changed or revoked key
// pass. The login must then use no password and forward nothing.
func (c *Check) Suspect() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.suspect
}

// Added reports whether Verify recorded a new key.
func (c *Check) Added() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.added
}

// Warnings returns what went wrong without stopping Verify.
func (c *Check) Warnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.warnings)
}

// Record writes key to the user's first known_hosts file. With replace, it
// first takes the host's other keys out of all the user's files. A revoked key
// is refused.
func (c *Check) Record(key ssh.PublicKey, replace bool) error {
	f, err := c.inspect(nil, key)
	if err != nil {
		return err
	}
	if f.problem != nil && (f.final || f.problem.Kind == Revoked || f.problem.Kind == Changed && !replace) {
		return f.problem
	}
	if c.options.Pinned != nil {
		return nil
	}
	return c.write(c.name, key, replace)
}

// Others returns the lines that list another key for the host than this one.
func (c *Check) Others(key ssh.PublicKey) (lines []string) {
	entries, _ := c.entries(c.name, "", nil)
	for _, e := range entries {
		if verdict, _ := knownhosts.Judge(entries, e.Key); verdict == knownhosts.Trusted && e.Marker == knownhosts.Plain && !pubkey.Same(e.Key, pubkey.Plain(key)) {
			lines = append(lines, e.Where())
		}
	}
	return lines
}

func (c *Check) write(name string, key ssh.PublicKey, replace bool) error {
	return c.writeAll(name, []ssh.PublicKey{pubkey.Plain(key)}, replace)
}

func (c *Check) writeAll(name string, keys []ssh.PublicKey, replace bool) error {
	paths := c.paths(sshconfig.UserKnownHostsFile)
	if len(paths) == 0 {
		return errors.New("UserKnownHostsFile is none, so there is no file to record a key in")
	}
	// A key that was accepted is recorded even if the login ends first.
	ctx := context.WithoutCancel(c.ctx)
	host := knownhosts.Host{Name: name, Keys: keys, Hash: c.settings.Bool(sshconfig.HashKnownHosts)}
	if !replace {
		return knownhosts.Add(ctx, paths[0], host)
	}
	if err := knownhosts.Replace(ctx, paths[0], host); err != nil {
		return err
	}
	for _, path := range paths[1:] {
		if path == paths[0] {
			continue
		}
		if err := knownhosts.Replace(ctx, path, knownhosts.Host{Name: name}); err != nil {
			return err
		}
	}
	return nil
}
