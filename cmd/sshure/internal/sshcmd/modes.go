//go:build linux || darwin

package sshcmd

import (
	"encoding/binary"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// terminalModes encodes our terminal's settings for the host's (RFC 4254, section 8).
func terminalModes() (encoded []byte) {
	t, err := unix.IoctlGetTermios(stdin(), getTermios)
	if err != nil {
		return nil
	}
	add := func(opcode byte, value uint32) {
		encoded = binary.BigEndian.AppendUint32(append(encoded, opcode), value)
	}
	for opcode, index := range map[byte]int{
		ssh.VINTR: unix.VINTR, ssh.VQUIT: unix.VQUIT, ssh.VERASE: unix.VERASE, ssh.VKILL: unix.VKILL, ssh.VEOF: unix.VEOF,
		ssh.VEOL: unix.VEOL, ssh.VEOL2: unix.VEOL2, ssh.VSTART: unix.VSTART, ssh.VSTOP: unix.VSTOP, ssh.VSUSP: unix.VSUSP,
		ssh.VREPRINT: unix.VREPRINT, ssh.VWERASE: unix.VWERASE, ssh.VLNEXT: unix.VLNEXT, ssh.VDISCARD: unix.VDISCARD,
	} {
		if key := t.Cc[index]; key == disabledKey {
			add(opcode, 255)
		} else {
			add(opcode, uint32(key))
		}
	}
	for opcode, on := range map[byte]bool{
		ssh.IGNPAR: t.Iflag&unix.IGNPAR != 0, ssh.PARMRK: t.Iflag&unix.PARMRK != 0, ssh.INPCK: t.Iflag&unix.INPCK != 0,
		ssh.ISTRIP: t.Iflag&unix.ISTRIP != 0, ssh.INLCR: t.Iflag&unix.INLCR != 0, ssh.IGNCR: t.Iflag&unix.IGNCR != 0,
		ssh.ICRNL: t.Iflag&unix.ICRNL != 0, ssh.IXON: t.Iflag&unix.IXON != 0, ssh.IXANY: t.Iflag&unix.IXANY != 0,
		ssh.IXOFF: t.Iflag&unix.IXOFF != 0, ssh.IMAXBEL: t.Iflag&unix.IMAXBEL != 0, ssh.IUTF8: t.Iflag&unix.IUTF8 != 0,
		ssh.ISIG: t.Lflag&unix.ISIG != 0, ssh.ICANON: t.Lflag&unix.ICANON != 0, ssh.ECHO: t.Lflag&unix.ECHO != 0,
		ssh.ECHOE: t.Lflag&unix.ECHOE != 0, ssh.ECHOK: t.Lflag&unix.ECHOK != 0, ssh.ECHONL: t.Lflag&unix.ECHONL != 0,
		ssh.NOFLSH: t.Lflag&unix.NOFLSH != 0, ssh.TOSTOP: t.Lflag&unix.TOSTOP != 0, ssh.IEXTEN: t.Lflag&unix.IEXTEN != 0,
		ssh.ECHOCTL: t.Lflag&unix.ECHOCTL != 0, ssh.ECHOKE: t.Lflag&unix.ECHOKE != 0,
		ssh.OPOST: t.Oflag&unix.OPOST != 0, ssh.ONLCR: t.Oflag&unix.ONLCR != 0, ssh.OCRNL: t.Oflag&unix.OCRNL != 0,
		ssh.ONOCR: t.Oflag&unix.ONOCR != 0, ssh.ONLRET: t.Oflag&unix.ONLRET != 0,
	} {
		if on {
			add(opcode, 1)
		} else {
			add(opcode, 0)
		}
	}
	return encoded
}
