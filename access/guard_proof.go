package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/capped"
	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/keyring"
)

// login makes a new login by route, or by the host's usual routes if it is nil.
func (g *guardRun) login(ctx context.Context, route *keyring.Route) (*sshure.Conn, error) {
	host := g.first.Host()
	if route != nil {
		host.Route = route
	}
	// Where keys alone let us in, a password must not hide their loss.
	if !slices.ContainsFunc(g.first.Info().Attempts, func(a sshure.Attempt) bool { return a.Outcome == sshure.Accepted && a.Key == nil }) &&
		g.first.Info().Credential.Key != nil {
		host.Options = append([]string{"PreferredAuthentications publickey"}, host.Options...)
	}
	return prove(ctx, g.first.Client(), host, g.hostKey, nil, g.Sudo)
}

// reconnect tries once to get back in touch. The host may be on either side of
// the change.
func (g *guardRun) reconnect(ctx context.Context) {
	routes := []*keyring.Route{nil}
	if g.route != nil {
		old := g.first.Info().Route
		routes = []*keyring.Route{g.route, &old}
	}
	var worst error
	for i, route := range routes {
		conn, err := g.redial.try(ctx, g.first.Info().Interactive, func(ctx context.Context) (*sshure.Conn, error) { return g.login(ctx, route) })
		if err == nil {
			g.conn, g.proven = conn, i == 0 && g.state["phase"] == phaseWindow
			if g.ask(ctx, "status"); g.conn != nil {
				g.redial = redial{}
				return
			}
			break
		}
		if worst == nil || !redialUnreached(err) {
			worst = err
		}
	}
	if worst != nil && !g.state.decided() && ctx.Err() == nil {
		g.obstacle = worst
	}
	g.redial.pause(ctx, worst)
}

// confirm makes one try at the proof, the checks and the commit.
func (g *guardRun) confirm(ctx context.Context) {
	window, cancel := context.WithDeadline(ctx, g.heard.Add(g.state.seconds("left")))
	defer cancel()
	err := g.prove(window)
	if err == nil {
		err = g.checkPassages(window)
	}
	if err == nil {
		err = g.check(window)
	}
	if err == nil && g.Confirm != nil {
		if err = g.Confirm(window, g.conn); err != nil && !errors.Is(err, sshure.ErrUnknown) {
			g.objection = err
			return
		}
	}
	if err == nil {
		g.obstacle = nil
		g.ask(ctx, "commit")
		return
	}
	// A try that the window cut short says less than the one before.
	if window.Err() == nil || g.obstacle == nil {
		g.obstacle = err
	}
	// A jump host may take our own login and still refuse the way behind it.
	if g.proven && !errors.As(err, new(*sshure.LoginError)) && !errors.Is(err, sshure.ForwardingProhibited) {
		g.ask(ctx, "status", phaseWindow)
		return
	}
	// More refusals would only get this computer banned.
	if g.redial.refusals > 0 && !redialUnreached(err) {
		g.objection = fmt.Errorf("a new login fails: %w", err)
		return
	}
	g.redial.pause(window, err)
	g.ask(ctx, "status")
}

func (g *guardRun) prove(ctx context.Context) error {
	if g.proven {
		return nil
	}
	conn, err := g.login(ctx, g.route)
	if err == nil {
		g.drop()
		g.conn, g.proven = conn, true
	}
	return err
}

// proveRollback returns why the host still turns us away, if it clearly does. The
// change may have broken something that was not watched.
func (g *guardRun) proveRollback(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	info := g.first.Info()
	conn, err := waitFor(ctx, info.Interactive, func(ctx context.Context) (*sshure.Conn, error) { return g.login(ctx, &info.Route) })
	if err == nil {
		conn.Close()
		return nil
	}
	var cause sshure.Cause
	if errors.Is(ctx.Err(), context.Canceled) || !errors.As(err, &cause) || cause == sshure.Throttled {
		return nil
	}
	return err
}

func (g *guardRun) check(ctx context.Context) error {
	if g.Check == "" {
		return nil
	}
	cmd := g.conn.Line(ctx, g.Check)
	out := capped.Tail{Limit: 2000}
	cmd.Sudo, cmd.Stdout, cmd.Stderr = g.Sudo, &out, &out
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if text := strings.TrimSpace(string(out.Data)); text != "" {
		return fmt.Errorf("the check failed: %w: %s", err, escape.Text(text))
	}
	return fmt.Errorf("the check failed: %w", err)
}
