package sshcmd

import (
	"os"
	"time"

	"golang.org/x/term"
)

func stdin() int { return int(os.Stdin.Fd()) }

func currentSize() size {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd())) // Without a console the size is unknown.
	return size{Columns: uint32(columns), Rows: uint32(rows)}
}

// watchSize ticks until stop is called, since no signal tells of a new size.
func watchSize() (changed <-chan time.Time, stop func()) {
	ticker := time.NewTicker(250 * time.Millisecond)
	return ticker.C, ticker.Stop
}

func suspend() {}
