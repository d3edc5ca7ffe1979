package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/bounded"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/sshd"
	"github.com/sshure/sshure/keyring"
)

// maxGuardAnswer is well above all that guard.sh prints.
const maxGuardAnswer = 16 << 20

const (
	// guardGrace is how long a silent host gets, after its own deadlines, to come back.
	guardGrace = 3 * time.Minute
	// guardFarewell is how long a cancelled guard waits for its rollback.
	guardFarewell = 10 * time.Second
)

// A guardRun is the controller's side of one guard. The host needs none of it
// to be safe: it only asks, proves and commits.
type guardRun struct {
	Change
	first    *sshure.Conn // the caller's
	hostKey  ssh.PublicKey
	route    *keyring.Route // where the change moves sshd, if it does
	onlooker bool           // it only learns the verdict
	passages []passage      // through the host, which must outlast the change

	conn     *sshure.Conn // nil while we are out of touch
	proven   bool         // conn was made after the window opened, on the new route
	redial   redial
	silences int
	state    guardState
	heard    time.Time // when state came
	boot     string

	obstacle  error // why the change is not yet confirmed
	objection error // why it must not be
	warnings  []string
}

func newGuardRun(conn *sshure.Conn, change Change) *guardRun {
	info := conn.Info()
	g := &guardRun{Change: change, first: conn, conn: conn, hostKey: info.HostKey}
	if change.NewPort != 0 || change.NewAddress != "" {
		route := info.Route
		route.Port = cmp.Or(change.NewPort, route.Port)
		route.HostName = cmp.Or(change.NewAddress, route.HostName)
		route.HostKeyAlias = info.HostKeyName
		g.route = &route
	}
	return g
}

// drop lets go of the present connection.
func (g *guardRun) drop() {
	if g.conn != nil && g.conn != g.first {
		g.conn.Close()
	}
	g.conn, g.proven = nil, false
}

func (g *guardRun) arm(ctx context.Context, server *sshd.Server) error {
	cmd := g.conn.Command(ctx, "sh", "-s")
	cmd.Sudo, cmd.Stdin = g.Sudo, guardInstaller(ctx, g.Change, server)
	out, err := bounded.Output(cmd, maxGuardAnswer)
	if err == nil {
		err = g.hear(out)
	}
	if err != nil {
		return fmt.Errorf("the change was not started: %w", guardError(err))
	}
	return nil
}

func (g *guardRun) hear(out []byte) error {
	state, err := parseGuardState(out)
	if err != nil {
		return err
	}
	if step := state.step(); g.Progress != nil && step != "" && step != g.state.step() {
		g.Progress(step)
	}
	g.state, g.heard, g.boot = state, time.Now(), cmp.Or(g.boot, state["boot"])
	return nil
}

// ask runs an operation that answers with the state, and drops the connection
// if none comes. A change can silence a connection without closing it.
func (g *guardRun) ask(ctx context.Context, operation ...string) {
	// The host itself takes up to a second.
	patience := time.Second + min(max(g.state.seconds("within")/4, time.Second), 10*time.Second)
	if g.state.decided() || operation[0] == "commit" || operation[0] == "abort" {
		patience += 5 * time.Second
	}
	// A host that is merely slow must get through in the end.
	patience <<= min(g.silences, 3)
	conn, folder := g.conn, g.state["folder"]
	out, err := unlessSilent(ctx, patience, func(ctx context.Context) ([]byte, error) {
		return bounded.Output(guardCommand(ctx, conn, g.Sudo, folder, operation...), maxGuardAnswer)
	})
	if err == nil {
		err = g.hear(out)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	switch err = guardError(err); {
	case errors.Is(err, errSilent):
		g.silences++
	case errors.Is(err, ErrNoGuard), g.obstacle == nil && !errors.Is(err, sshure.ErrUnknown):
		g.obstacle = err
	}
	g.drop()
}

// follow drives the guard until the host has finished it.
func (g *guardRun) follow(ctx context.Context) error {
	for g.state["phase"] != phaseFinished {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(g.obstacle, ErrNoGuard):
			return errors.New("the guard's files are gone from the host")
		case g.conn == nil && time.Since(g.heard) > g.longestSilence():
			return errors.New("the host did not come back")
		case g.conn == nil:
			g.reconnect(ctx)
		case g.objection != nil && !g.state.decided():
			g.ask(ctx, "abort")
		case g.state["phase"] == phaseWindow && !g.onlooker:
			g.confirm(ctx)
		default:
			g.ask(ctx, "status", g.state["phase"])
		}
		if g.conn != nil && g.state["boot"] != g.boot {
			g.greetBoot(ctx)
		}
	}
	return nil
}

func (g *guardRun) longestSilence() time.Duration {
	limit := g.state.seconds("limit")
	silence := max(g.state.seconds("left"), 0) + g.state.seconds("within") + guardGrace
	if g.state["phase"] == phaseArmed {
		silence += limit
	}
	if g.state["reboot"] != "" {
		silence += 2 * limit
	}
	return silence
}

func (g *guardRun) greetBoot(ctx context.Context) {
	g.boot = g.state["boot"]
	if g.Rebooted == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, g.Limit)
	defer cancel()
	switch err := g.Rebooted(ctx, g.conn); {
	case err == nil:
	case g.state.decided():
		g.warnings = append(g.warnings, "after the reboot: "+err.Error())
	default:
		g.objection = err
	}
}

// conclude follows the guard to its end, and reports it.
func (g *guardRun) conclude(ctx context.Context) (Outcome, error) {
	lost := g.follow(ctx)
	interrupted := ctx.Err() != nil
	var shutOut error
	if lost == nil && !g.onlooker && !g.state.committed() {
		shutOut = g.proveRollback(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), guardFarewell)
	defer cancel()
	if lost != nil && interrupted && !g.onlooker {
		g.objection = lost
		if g.follow(ctx) == nil {
			lost = nil
		}
	}
	if lost != nil {
		next := fmt.Sprintf("the host undoes the change unless it was confirmed; run `sshure guard %s` to learn which", g.first.Host().Name)
		return g.outcome(), errors.Join(fmt.Errorf("%w: %w; %s", sshure.ErrUnknown, lost, next), g.obstacle)
	}
	if err := g.forget(ctx, g.state); err != nil && g.route != nil {
		g.warnings = append(g.warnings, "plain ssh does not know the new route: "+err.Error())
	}
	g.checkRoute(ctx)
	outcome := g.outcome()
	if g.conn != nil {
		stdout, stderr := capped.Buffer{Limit: maxGuardAnswer}, capped.Buffer{Limit: maxGuardAnswer}
		cmd := guardCommand(ctx, g.conn, g.Sudo, g.state["folder"], "output")
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); err != nil {
			outcome.Warnings = append(outcome.Warnings, "the change's output is only in "+g.state.text("folder")+": "+err.Error())
		}
		outcome.Stdout, outcome.Stderr = string(stdout.Data), string(stderr.Data)
	}
	if shutOut != nil {
		return outcome, despite(shutOut, "the rollback is incomplete, and a new login still fails", "keep any open session to the host")
	}
	return outcome, g.verdict()
}

func (g *guardRun) outcome() Outcome {
	o := Outcome{ID: g.state.text("id"), Protection: Protection(g.state.text("protection")), Committed: g.state.committed(), Warnings: g.warnings}
	if code, err := strconv.Atoi(g.state["exit"]); err == nil {
		o.ExitCode = &code
	}
	if o.Protection == ProtectionProcess {
		o.Warnings = append(o.Warnings, "the guard would not have outlasted a reboot: neither systemd nor cron could start it again")
	}
	if g.state["user"] != "0" {
		o.Warnings = append(o.Warnings, "the guard was not root's, so sshd's configuration and the firewall were not watched (see --sudo)")
	}
	return o
}

func (g *guardRun) verdict() error {
	if g.state.committed() {
		return nil
	}
	why := errors.New(g.state.reason())
	switch verdict := g.state["verdict"]; {
	case verdict == "rollback:aborted" && g.objection != nil:
		why = g.objection
	case verdict == "rollback:"+phaseWindow && g.obstacle != nil:
		if login, ok := errors.AsType[*sshure.LoginError](g.obstacle); ok && !login.Jump && redialUnreached(login) && g.route == nil {
			login.Fix = "if the change moves sshd, give --new-port or --new-address"
		}
		why = fmt.Errorf("%w: %w", why, g.obstacle)
	}
	if problems := g.state.text("problems"); problems != "" {
		// Wrapping why would make a login error of a host that we are logged in to.
		return fmt.Errorf("the rollback is incomplete: %s\nit began because %s", problems, why.Error())
	}
	return fmt.Errorf("%w: %w", sshure.ErrRolledBack, why)
}
