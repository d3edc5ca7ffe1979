//go:build !windows

package sshcmd

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// stdin is the descriptor of standard input. Unlike os.Stdin.Fd it leaves its flags alone.
func stdin() int { return 0 }

func currentSize() size {
	window, err := unix.IoctlGetWinsize(stdin(), unix.TIOCGWINSZ)
	if err != nil {
		return size{}
	}
	return size{uint32(window.Col), uint32(window.Row), uint32(window.Xpixel), uint32(window.Ypixel)}
}

// watchSize signals when the size may have changed, until stop is called.
func watchSize() (changed <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH, unix.SIGCONT)
	return signals, func() { signal.Stop(signals); close(signals) }
}

// suspend returns once the shell has resumed us. The signal may stop another thread first.
func suspend() {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	if unix.Kill(os.Getpid(), unix.SIGTSTP) == nil {
		select {
		case <-resumed:
		case <-time.After(time.Second): // With no job control, nothing stops.
		}
	}
}
