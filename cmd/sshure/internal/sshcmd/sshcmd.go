// Package sshcmd stands in for OpenSSH's ssh: its flags, its output and its exit
// status, over sshure's logins. What it cannot do it hands to the system's ssh.
package sshcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/cmd/sshure/internal/report"
	"github.com/sshure/sshure/keyring/vault"
	"github.com/sshure/sshure/sshconfig"
)

// failed is ssh's exit status for anything but the remote command's own.
const failed = 255

// Usage lists ssh's flags.
const Usage = `usage: sshure ssh [-46AaCfGgKkMNnqsTtVvXxYyZ] [-B interface] [-b address]
    [-c ciphers] [-D [address:]port] [-E log] [-e character] [-F config]
    [-I pkcs11] [-i key] [-J destination] [-L forward] [-l user] [-m macs]
    [-O command] [-o option] [-P tag] [-p port] [-Q query] [-R forward]
    [-S socket] [-W host:port] [-w tunnel] destination [command [argument ...]]`

// A Command is what the program around this package lends to it. It works on
// the process's own stdin, stdout and stderr, and needs SIGPIPE to be caught.
type Command struct {
	Version  string
	Password string // tried after keys, if not empty
	// Client has the prompts. Run sets the rest, and closes it.
	Client *sshure.Client
}

// Run does what ssh would with args, and returns its exit status.
func (cmd Command) Run(ctx context.Context, args []string) int {
	log := &logger{file: os.Stderr, level: levelInfo}
	c, err := parse(args)
	status := 0
	if err == nil {
		status, err = cmd.run(ctx, c, args, log)
	}
	switch {
	case err == nil:
		return status
	case errors.Is(err, errUsage):
		if _, detail, ok := strings.Cut(err.Error(), ": "); ok {
			log.printf(levelError, "%s", detail)
		}
		log.printf(levelError, "%s", Usage)
	case ctx.Err() == nil:
		log.printf(levelFatal, "%v", err)
	}
	return failed
}

func (cmd Command) run(ctx context.Context, c *call, args []string, log *logger) (int, error) {
	if c.has('V') {
		// Tools read the first word to learn which options they may use.
		log.printf(levelInfo, "%s compatible, sshure %s", sshconfig.Release, cmd.Version)
		return 0, nil
	}
	if i := slices.IndexFunc(c.given, func(flag byte) bool { return strings.IndexByte(foreignFlags, flag) >= 0 }); i >= 0 {
		return handOver(fmt.Sprintf("-%c", c.given[i]), args, log)
	}
	if c.logFile != "" {
		file, err := os.OpenFile(c.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return 0, err
		}
		log.file = file
	}
	if c.has('G') {
		return 0, dump(ctx, c, log)
	}

	parent, err := meetParent(&cmd.Password)
	if err != nil {
		return 0, err
	}
	client := cmd.Client
	if client.Keyring, err = vault.Open(""); err != nil {
		return 0, err
	}
	defer client.Close()
	client.ConfigFile, client.Options = c.configFile, c.options()
	client.LoginTimeout = 24 * time.Hour // Like ssh, wait for a proxy that waits for a person.
	client.KeepAlive = -1
	if cmd.Password != "" {
		client.Password = sshure.Password(cmd.Password)
	}
	target, err := client.Resolve(ctx, sshure.Host{Name: sshconfig.Target{Host: c.host}.String(), Command: c.command})
	if err == nil {
		err = target.Settings.CheckCommand(c.command)
	}
	if err != nil {
		return 0, err
	}
	s := &session{call: c, settings: target.Settings, log: log, parent: parent}
	log.level = levelOf(s.settings.Get(sshconfig.LogLevel))
	if reason := cmd.reasonToHandOver(ctx, s, target); reason != "" {
		return handOver(reason, args, log)
	}
	if parent == nil && s.settings.Bool(sshconfig.ForkAfterAuthentication) {
		return background(ctx, cmd.Password)
	}
	log.warn(c.warnings)

	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	status, err := cmd.connect(ctx, s, target)
	signal.Stop(terminated)
	if len(terminated) > 0 && s.conn != nil && s.settings.Get(sshconfig.SessionType) == "none" {
		return 0, nil // This is how a call that only forwards is meant to end.
	}
	return status, err
}

func (cmd Command) connect(ctx context.Context, s *session, target *sshure.Target) (int, error) {
	trace := &sshure.Trace{}
	if s.log.level >= levelDebug {
		trace = report.New(s.log.file, s.log.file).Trace()
	}
	watch := watchLogin(trace, s.log)
	conn, err := cmd.Client.LoginTarget(sshure.WithTrace(ctx, trace), target)
	if refusal, ok := errors.AsType[*sshure.LoginError](err); ok {
		return 0, fmt.Errorf("%s%w", watch.headline(refusal, s.settings), err)
	} else if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s.conn = conn
	status, err := s.serve(ctx)
	return status, cmp.Or(ctx.Err(), err)
}

func dump(ctx context.Context, c *call, log *logger) error {
	log.warn(c.warnings)
	config, err := sshconfig.Load(c.configFile)
	if err != nil {
		return err
	}
	query := sshconfig.Query{Host: c.host, Command: c.command}
	for _, line := range c.options() {
		query.Overrides = append(query.Overrides, sshconfig.Override{Line: line})
	}
	if c.stdioTo != nil {
		query.Overrides = append(query.Overrides, sshconfig.Override{Line: "ClearAllForwardings yes"}, sshconfig.Override{Line: "ExitOnForwardFailure yes"})
	}
	text, err := config.Dump(ctx, query)
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}
