package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/internal/testnet"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/sshuretest"
)

// A rig is one sshd that answers on many addresses, and a client's home that
// knows it as the host "h", and as the hosts that [rig.fleet] adds.
type rig struct {
	b    *testing.B
	far  bool
	sshd *sshuretest.SSHD
	// home.Config is sshure's ssh_config, which tunes nothing.
	home *sshuretest.Home
	// tuned is the peers' ssh_config: the same hosts, with ssh's fastest algorithms.
	tuned string
}

// onBothLinks calls measure over loopback, and over a 50 ms round trip.
func onBothLinks(b *testing.B, config sshuretest.Config, measure func(*rig)) {
	b.Run("near", func(b *testing.B) { measure(newRig(b, config, false)) })
	b.Run("far", func(b *testing.B) { measure(newRig(b, config, true)) })
}

func newRig(b *testing.B, config sshuretest.Config, far bool) *rig {
	// The sshd stands for many, so it has the places of many.
	config.Lines = append([]string{"MaxStartups 1000"}, config.Lines...)
	r := &rig{b: b, far: far, sshd: testnet.NewSSHD(b, config), home: sshuretest.NewHome(b)}
	r.tuned = r.home.WriteFile("tuned", "KexAlgorithms curve25519-sha256\nCiphers aes128-gcm@openssh.com\nBatchMode yes\nInclude "+r.home.Config+"\n")
	r.add(r.sshd.Endpoint, r.far, []string{"h"})
	return r
}

// fleet adds n hosts, each with an address of its own, and returns their names.
// They all share the sshd's accounts and files.
func (r *rig) fleet(n int) []string {
	names := numbered("h", n)
	r.add(r.sshd.Endpoint, r.far, names)
	return names
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i+1)
	}
	return names
}

// add makes names known to the home as hosts at e, with further ssh_config lines.
func (r *rig) add(e sshuretest.Endpoint, far bool, names []string, lines ...string) {
	var config, known []string
	for i, name := range names {
		address := testnet.Address(i, far)
		config = append(config, "Host "+name, "HostName "+address, fmt.Sprint("Port ", e.Port), "User "+e.User, "IdentityFile "+e.Key.Path)
		config = append(config, lines...)
		known = append(known, strings.Replace(strings.TrimSpace(e.KnownHost()), "127.0.0.1", address, 1))
	}
	r.home.Append(config...)
	r.home.Trust(strings.Join(known, "\n"))
}

// sshure runs a verb of the binary, and returns its stdout.
func (r *rig) sshure(verb string, args ...string) string {
	return r.output(testbin.Command(r.b, r.home, verb, args...))
}

// ssh runs the tuned ssh, and returns its stdout.
func (r *rig) ssh(args ...string) string {
	return r.output(r.home.Command("ssh", append([]string{"-F", r.tuned}, args...)...))
}

// shell runs a script on this machine, and returns its stdout. $SSH is the tuned
// ssh, $TUNED its configuration, and the unpacked peers are in $PATH.
func (r *rig) shell(script string, args ...string) string {
	cmd := r.home.Command("sh", append([]string{"-ec", `PATH=$PATH:$TOOLS; ` + script, "sh"}, args...)...)
	cmd.Env = append(cmd.Env, "SSH=ssh -F "+r.tuned, "TUNED="+r.tuned, "TOOLS="+filepath.Join(sshuretest.Tools(), "bin"))
	return r.output(cmd)
}

// output runs cmd, which must succeed.
func (r *rig) output(cmd *exec.Cmd) string {
	r.b.Helper()
	result := sshuretest.Run(r.b, cmd)
	if result.Code != 0 {
		text := result.String()
		r.b.Fatalf("%.200s: exit status %d: %s", cmd, result.Code, text[max(0, len(text)-2000):])
	}
	return result.Stdout
}

// client returns the library's client for the home. The caller closes it.
func (r *rig) client() *sshure.Client {
	keys, err := keyring.Open(r.home.State)
	r.must(err)
	return &sshure.Client{ConfigFile: r.home.Config, Keyring: keys, CacheDir: r.home.Cache}
}

func (r *rig) must(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

// expect checks a contender's result.
func (r *rig) expect(got, want string) {
	r.b.Helper()
	if got != want {
		r.b.Fatalf("got %.200q, want %.200q", got, want)
	}
}
