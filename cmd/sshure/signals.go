package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sshure/sshure/cmd/sshure/internal/prompt"
)

// signalEcho is how long a second signal counts as the first: timeout(1) sends
// one to the process and one to its group.
const signalEcho = 500 * time.Millisecond

var errOutputClosed = errors.New("stopped, since the output was closed")

// handleSignals makes a first Ctrl-C or SIGTERM end the verb's context, so that
// the verb stops its work and reports. A second one ends the program at once.
// While a local command runs, signals are that command's to act on.
//
// Output that nobody reads any more counts as a first Ctrl-C. Dying of SIGPIPE
// would leave the work on the hosts running.
func (a *app) handleSignals() (stop func()) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Children would inherit Ignore.
	a.screen.Closed = func() {
		if a.local.Load() == nil {
			a.interrupt(errOutputClosed)
		}
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Asking for an ignored hang-up would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for sig := range signals {
			switch local := a.local.Load(); {
			case local == nil:
				a.interrupt(prompt.ErrInterrupted)
				time.AfterFunc(signalEcho, func() { signal.Stop(signals) })
			case sig == os.Interrupt && a.asker.HasTerminal():
				// The terminal has sent it to the command too, and a second one
				// makes tools such as Terraform give up their clean stop.
			default:
				_ = local.Signal(sig)
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
