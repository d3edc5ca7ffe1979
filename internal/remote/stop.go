package remote

import (
	"context"
	_ "embed"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
)

//go:embed stop.sh
var stopScript string

const (
	stopTimeout = 6 * time.Second // for all of Stop, of which the job gets two to clean up
	stopPause   = time.Second     // for an answer that should take one round trip
)

// Stop ends the job and its children, and reports whether it saw them end. It
// works even though ctx has ended.
//
// A signal request is not enough. OpenSSH ignores it before 7.9, for root before
// 9.8 and under a forced command; it cannot reach what sudo started, and misses
// children in other process groups. So a second session does the work.
func (p *Process) Stop(ctx context.Context) bool {
	if p.host.stopping {
		p.close()
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if p.relay != nil {
		defer p.relay.Stop(ctx)
	}
	defer p.close()
	if p.pid.Load() == 0 {
		// Once the channel is closed, the announcement fails and takes the shell
		// with it. Only one that is already on its way needs waiting for.
		go func() {
			p.session.signal("TERM")
			p.close()
		}()
		select {
		case <-p.known:
		case <-p.session.done:
		case <-time.After(stopPause):
		}
		if p.pid.Load() == 0 {
			return true
		}
	}
	if p.host.Broken() {
		return false
	}
	// Where each session has processes of its own, the second finds nothing to
	// end. Only the job's status proves that it has.
	stopped := p.pid.Load() == 1 || p.killSomehow(ctx)
	if !p.session.exited() {
		go p.session.signal("KILL")
	}
	select {
	case <-p.session.status:
	case <-p.session.done:
	case <-ctx.Done():
	}
	return stopped && p.session.exited()
}

func (p *Process) killSomehow(ctx context.Context) bool {
	if stopped, reached := p.kill(ctx, p.host); reached {
		return stopped
	}
	// The server's sessions may all be taken, not least by this job.
	go p.session.signal("TERM")
	if stopped, reached := p.kill(ctx, p.host); reached {
		return stopped
	}
	spare, closer, err := p.host.Spare(ctx)
	if err != nil {
		return false
	}
	defer closer.Close()
	stopped, _ := p.kill(ctx, spare)
	return stopped
}

// kill runs stop.sh over via, as root if the job is root's and sudo allows it.
func (p *Process) kill(ctx context.Context, via *Host) (stopped, reached bool) {
	h := &Host{Broken: via.Broken, Timeout: stopTimeout, Limit: via.Limit, stopping: true}
	h.tty.Store(p.host.tty.Load())
	h.password.Store(p.host.password.Load())
	h.Open = func(ctx context.Context) (ssh.Channel, <-chan *ssh.Request, error) {
		ctx, cancel := context.WithTimeout(ctx, stopPause)
		defer cancel()
		channel, requests, err := via.Open(ctx)
		reached = err == nil
		return channel, requests, err
	}
	job := Job{Kind: Script, Text: Compact(stopScript), Sudo: p.sudo && !p.host.root.Load()}
	job.Args = []string{strconv.FormatInt(p.pid.Load(), 10), strconv.FormatBool(p.session.exited())}
	killer, err := h.Start(ctx, job)
	if err != nil && reached && job.Sudo {
		job.Sudo = false // sudo passes a signal on to its program
		killer, err = h.Start(ctx, job)
	}
	if err != nil {
		return false, reached
	}
	defer killer.close()
	exit, err := killer.Wait(ctx)
	return err == nil && exit.Code == 0, true
}
