package access

import (
	"bytes"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/internal/remote"
	"github.com/sshure/sshure/internal/sshd"
)

//go:embed boot.sh lock.sh guard*.sh
var guardScripts embed.FS

// guardScript joins embedded scripts.
func guardScript(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		part, err := guardScripts.ReadFile(name + ".sh")
		if err != nil {
			panic(err)
		}
		text.Write(part)
	}
	return text.String()
}

// A guardPath is a watched path. Its kind says what putting it back calls for.
type guardPath struct{ kind, path string }

const (
	guardSSHD     = "sshd"     // a restart of sshd
	guardKeys     = "keys"     // nothing more
	guardFile     = "file"     // a reboot, if the host has booted with the change
	guardExtra    = "extra"    // the same, but watched only if it exists
	guardAccounts = "accounts" // nothing more; they go back only if the login's account has changed
)

func guardWatchList(server *sshd.Server, change Change) []guardPath {
	var list []guardPath
	add := func(kind string, paths ...string) {
		for _, p := range paths {
			entry := guardPath{kind, path.Clean(p)}
			if p != "" && !strings.ContainsAny(p, "\r\n") && !slices.Contains(list, entry) {
				list = append(list, entry)
			}
		}
	}
	// /etc/ssh has the host keys, without which no proof passes.
	add(guardSSHD, "/etc/ssh", "/etc/dropbear", server.Config.Main, "/etc/default/ssh", "/etc/default/dropbear", "/etc/sysconfig/sshd")
	for _, unit := range []string{"ssh.service", "ssh.socket", "sshd.service", "sshd.socket"} {
		add(guardSSHD, "/etc/systemd/system/"+unit, "/etc/systemd/system/"+unit+".d")
	}
	for _, pattern := range server.Config.Includes() {
		// A file that the change adds may match the pattern too.
		for strings.ContainsAny(pattern, "*?[") {
			pattern = path.Dir(pattern)
		}
		add(guardSSHD, pattern)
	}
	// Any of these may be a link to elsewhere.
	add(guardSSHD, slices.Sorted(maps.Keys(server.Config.Files))...)
	add(guardSSHD, "/etc/hosts.deny", "/etc/nologin")
	for _, name := range []string{"sshd", "common-auth", "common-account", "common-session", "system-auth", "password-auth"} {
		add(guardExtra, "/etc/pam.d/"+name)
	}
	for _, account := range server.Accounts {
		add(guardKeys, server.KeyFiles(account)...)
		settings := server.Settings(account)
		for _, keyword := range []string{"TrustedUserCAKeys", "AuthorizedPrincipalsFile", "RevokedKeys"} {
			for _, file := range settings.List(keyword) {
				add(guardKeys, settings.Path(file))
			}
		}
	}
	add(guardExtra, "/etc/security", "/etc/hosts.allow", "/etc/sudoers", "/etc/sudoers.d",
		"/etc/nftables.conf", "/etc/sysconfig/nftables.conf", "/etc/sysconfig/iptables", "/etc/iptables", "/etc/ufw", "/etc/firewalld")
	add(guardAccounts, "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow")
	add(guardFile, change.Watch...)
	return list
}

func guardDryRun(ctx context.Context, conn *sshure.Conn, change Change, watch []guardPath) (Outcome, error) {
	cmd := conn.Shell(ctx, remote.Compact(guardScript("lock"))+"refuse_guarded; id -u")
	cmd.Sudo = change.Sudo
	uid, err := bounded.Output(cmd, bounded.Short)
	if err != nil {
		return Outcome{}, guardError(err)
	}
	root := string(bytes.TrimSpace(uid)) == "0"
	if change.Reboot && !root {
		return Outcome{}, errors.New("a reboot needs root")
	}
	var outcome Outcome
	for _, w := range watch {
		if root || w.kind == guardKeys || w.kind == guardFile {
			outcome.Watched = append(outcome.Watched, w.path)
		}
	}
	return outcome, nil
}

// guardInstaller returns a program for sh that makes a guard's folder and arms
// it. It goes to the host as input, since the steps may hold secrets.
func guardInstaller(ctx context.Context, change Change, server *sshd.Server) io.Reader {
	seconds := func(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
	applyLimit := change.Limit
	if deadline, ok := ctx.Deadline(); ok {
		applyLimit = min(applyLimit, time.Until(deadline))
	}
	settings := fmt.Sprintf("WITHIN=%d LIMIT=%d APPLY_LIMIT=%d LISTENER=%d REBOOT=",
		seconds(change.Within), seconds(change.Limit), seconds(applyLimit), server.PID)
	if change.Reboot {
		settings += "yes"
	}
	var login sshd.Login
	if len(server.Accounts) > 0 {
		login = server.Login(server.Accounts[0])
	}
	settings += fmt.Sprintf(" ACCOUNT=%s CLIENT=%s ADDRESS=%s", remote.Quote(login.Name), remote.Quote(login.Address), remote.Quote(login.LocalAddress))
	var list strings.Builder
	for _, w := range guardWatchList(server, change) {
		fmt.Fprintln(&list, w.kind, w.path)
	}
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
	words := []string{
		id, "settings", settings + "\n", "watch", list.String(),
		"guard.sh", guardScript("guard_start", "boot", "lock", "guard_files", "guard_sshd", "guard_firewall", "guard_network", "guard_detach", "guard"),
	}
	for name, step := range map[string]Step{"change": change.Apply, "undo": change.Undo, "commit": change.Commit, "unaffected": change.Unaffected} {
		if step.Script != "" {
			words = append(words, name, step.Script, name+".args", remote.Quote(step.Args...))
		}
	}
	// The braces keep a program that was cut short from running.
	return strings.NewReader(guardScript("lock", "guard_open") + "{ open_guard " + remote.Quote(words...) + "; }\n")
}

// guardCommand prepares an operation of the guard in folder, or of the latest.
func guardCommand(ctx context.Context, conn *sshure.Conn, sudo bool, folder string, operation ...string) *sshure.Cmd {
	script := `[ -e "$1" ] || exit 66; exec sh "$@"`
	if folder == "" {
		script = remote.Compact(guardScript("lock", "guard_open")) + `refuse_older; program=$STATE/last$1; shift; set -- "$program" "$@"; ` + script
	}
	cmd := conn.Shell(ctx, script, append([]string{folder + "/guard.sh"}, operation...)...)
	cmd.Sudo = sudo
	return cmd
}

// guardError turns the exit of one of our scripts into its message.
func guardError(err error) error {
	var exit *sshure.ExitError
	if !errors.As(err, &exit) || exit.Signal != "" {
		return err
	}
	message := escape.Text(strings.TrimSpace(string(exit.Stderr)))
	switch {
	case exit.Code == 66:
		return ErrNoGuard
	case exit.Code == 75:
		return fmt.Errorf("%w: %s", ErrBusy, message)
	case message == "":
		return err
	}
	return errors.New(message)
}

// The phases of a guard that the controller acts on. guard.sh has the rest.
const (
	phaseArmed     = "armed"
	phaseWindow    = "window"
	phaseFinishing = "finishing"
	phaseFinished  = "finished"
)

// A guardState is what the host says of a guard: values by name, as the
// function status in guard.sh prints them.
type guardState map[string]string

func parseGuardState(out []byte) (guardState, error) {
	state := guardState{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if earlier, ok := state[name]; ok {
			value = earlier + "\n" + value
		}
		state[name] = value
	}
	if state["id"] == "" || state["phase"] == "" || !path.IsAbs(state["folder"]) {
		return nil, fmt.Errorf("the guard's answer makes no sense: %.200q", out)
	}
	return state, nil
}

func (s guardState) seconds(name string) time.Duration {
	n, _ := strconv.ParseInt(s[name], 10, 32)
	return time.Duration(n) * time.Second
}

func (s guardState) text(name string) string { return escape.Text(strings.TrimSpace(s[name])) }

func (s guardState) decided() bool {
	return s["phase"] == phaseFinishing || s["phase"] == phaseFinished
}

func (s guardState) committed() bool { return s["phase"] == phaseFinished && s["verdict"] == "commit" }

// step says what the host is doing, for a person.
func (s guardState) step() string {
	switch s["phase"] {
	case phaseArmed:
		return "guard armed, protection: " + s.text("protection")
	case "applying":
		return "applying the change"
	case "rebooting":
		return "rebooting"
	case phaseWindow:
		return "waiting for a new login"
	case phaseFinishing:
		if s["verdict"] == "commit" {
			return "committing"
		}
		return "rolling back"
	}
	return ""
}

// reason says why the host rolled back.
func (s guardState) reason() string {
	switch strings.TrimPrefix(s["verdict"], "rollback:") {
	case "failed":
		return "the change exited with status " + s.text("exit")
	case "sshd":
		return "sshd does not start with the change: " + s.text("sshd.output")
	case "commit":
		return "the last step failed: " + s.text("commit.output")
	case "reset":
		return "the host rebooted before the change was confirmed"
	case "aborted":
		return "the controller called the change off"
	case phaseArmed:
		return "the change was never started"
	case "applying":
		return "the change did not end in time"
	case "rebooting", "booting":
		return fmt.Sprintf("the reboot took more than %v", s.seconds("limit"))
	}
	return fmt.Sprintf("no new login confirmed the change within %v", s.seconds("within"))
}
