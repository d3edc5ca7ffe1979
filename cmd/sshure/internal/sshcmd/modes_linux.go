package sshcmd

import "golang.org/x/sys/unix"

const (
	getTermios  = unix.TCGETS
	disabledKey = 0
)
