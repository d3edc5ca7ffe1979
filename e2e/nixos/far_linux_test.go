package nixos_test

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// lagging makes each of the host's messages take a while.
type lagging struct{ io.Writer }

func (l lagging) Write(p []byte) (int, error) {
	time.Sleep(15 * time.Millisecond)
	return l.Writer.Write(p)
}

// farLink returns the flags that reach the host as if it were far away, and a count of its logins.
func (s site) farLink() ([]string, *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { listener.Close() })
	var logins atomic.Int32
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			logins.Add(1)
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", s.host.Address+":22")
				if err != nil {
					return
				}
				go func() {
					_, _ = io.Copy(far, near)
					far.Close()
				}()
				_, _ = io.Copy(lagging{near}, far)
			}()
		}
	}()
	port := listener.Addr().(*net.TCPAddr).Port
	return []string{"-o", "HostName=127.0.0.1", "-o", "HostKeyAlias=" + s.host.Address, "-p", fmt.Sprint(port)}, &logins
}

func TestFarCopies(t *testing.T) {
	s := newSite(t, "root")
	flags, logins := s.farLink()
	copyOnly := func(status, name, megabytes string) line {
		t.Helper()
		logins.Store(0)
		system := s.build(name, "megabytes="+megabytes)
		got := s.deploy(status, system, append(flags, "--copy-only")...)
		if status == "ok" {
			s.host.Run(`nix-store --verify-path $(nix-store -qR "$1")`, system)
		}
		return got
	}
	s.host.Run(`cd /usr/local/bin; for tool in zstd gzip; do printf '#!/bin/sh\necho ${0##*/} >>/unpacked; exec /bin/${0##*/} "$@"' >$tool; chmod +x $tool; done`)
	if copyOnly("ok", "large", "40"); logins.Load() != 6 {
		t.Errorf("a large copy took %d logins", logins.Load())
	}
	s.host.Run("rm /usr/local/bin/zstd /usr/bin/zstd")
	if copyOnly("ok", "small", "2"); logins.Load() != 1 {
		t.Errorf("a small copy took %d logins", logins.Load())
	}
	if got := s.host.Run("cat /unpacked"); got != "zstd\ngzip" {
		t.Errorf("unpacked by %q", got)
	}

	s.pauseIn("nix-store", pausedImport)
	kill := s.start(s.build("cut", "megabytes=40"), append(flags, "--copy-only")...)
	kill()
	s.host.Await(`touch /go; ! ls -d /tmp/sshure-lane?-* && ! grep -lsa 'sshure-lane[s]' /proc/[0-9]*/cmdline`)

	s.host.Run("mount -t tmpfs -o size=1m tmpfs /mnt; cp -a /nix/store/*-etc /mnt; mount --bind /mnt /nix/store")
	contains(t, copyOnly("failed", "too-large", "40").Message, "No space left")
	s.host.Await("! ls -d /tmp/sshure-lanes-*")
}
