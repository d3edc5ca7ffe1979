package testnet

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sshure/sshure/sshuretest"
)

const (
	nearNetwork = "127.1"
	farNetwork  = "127.50"
	oneWay      = 25 * time.Millisecond
	device      = "far0"
)

// Address returns the address of the ith host, on loopback or a 50 ms round trip away.
func Address(i int, far bool) string {
	network := nearNetwork
	if far {
		network = farNetwork
	}
	return fmt.Sprintf("%s.%d.%d", network, i/250, i%250+1)
}

// NewSSHD starts an sshd that answers on every address of the namespace.
func NewSSHD(b *testing.B, config sshuretest.Config) *sshuretest.SSHD {
	b.Helper()
	if err := setUp(); err != nil {
		b.Fatal(err)
	}
	config.Lines = append([]string{"LogLevel ERROR"}, config.Lines...)
	config.Setup = "sed -i 's/^ListenAddress .*/ListenAddress 0.0.0.0/' /etc/ssh/sshd_config\n" + config.Setup
	return sshuretest.NewSSHD(b, config)
}

const networkScript = `ip link set lo up
ip link set "$1" mtu 65000 txqueuelen 10000 up
cd /proc/sys/net/ipv4
echo 1 >"conf/$1/route_localnet"
echo 0 >"conf/$1/rp_filter"
echo 0 >conf/all/rp_filter
ip route add table local "$2.0.0/16" dev "$1" src 127.0.0.1`

// setUp makes farNetwork a 50 ms round trip away, as TCP itself sees it.
// It needs no netem: the network is routed to a TUN device that sends each packet
// back later, with its addresses swapped, which leaves the checksums right.
var setUp = sync.OnceValue(func() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.New("the benchmarks need a new network namespace: run them under unshare --net, as scripts/bench does")
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("/dev/net/tun: %w", err)
	}
	request, err := unix.NewIfreq(device)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return fmt.Errorf("making %s: %w", device, err)
	}
	if out, err := exec.Command("sh", "-ec", networkScript, "sh", device, farNetwork).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	go bounce(os.NewFile(uintptr(fd), device))
	return nil
})

func bounce(tun *os.File) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underway := make(chan packet, 1<<16)
	defer close(underway)
	go func() {
		for p := range underway {
			time.Sleep(time.Until(p.due))
			_, _ = tun.Write(p.data)
		}
	}()
	buf := make([]byte, 1<<16)
	for {
		n, err := tun.Read(buf)
		if err != nil {
			return
		}
		if version := buf[0] >> 4; version == 4 {
			source, destination := buf[12:16], buf[16:20]
			underway <- packet{time.Now().Add(oneWay), slices.Concat(buf[:12], destination, source, buf[20:n])}
		}
	}
}
