package sshcmd

import "golang.org/x/sys/unix"

const (
	getTermios  = unix.TIOCGETA
	disabledKey = 0xff
)
