package keys

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// TestFaults takes keys through their life, and breaks each run once. After the
// fault plain ssh must get in, other lines must be untouched, and the same
// command must finish the work.
//
// SSHURE_FAULTS sets the number of faults, and SSHURE_FAULT_SEED which ones.
func TestFaults(t *testing.T) {
	const workers = 3
	faults, _ := strconv.Atoi(cmp.Or(os.Getenv("SSHURE_FAULTS"), "24"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("SSHURE_FAULT_SEED"), "1"), 10, 64)
	for worker := range uint64(workers) {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			r := newFaultRig(t)
			r.live(nil) // to learn how many bytes each verb takes
			for life := uint64(0); r.faults < faults/workers; life++ {
				r.live(rand.New(rand.NewPCG(seed, life*workers+worker)))
			}
			t.Logf("%d faults, of which %d broke their run: %v", r.faults, r.broken, r.kinds)
		})
	}
}

// holdingMove stands in for mv. It numbers the moments before and after each
// rename, and waits at the one that the file "hold" names. While "picky" exists,
// sshd refuses each key that is added.
const holdingMove = `moment() {
	echo >>"$CONTROL/moments"
	n=$(wc -l <"$CONTROL/moments")
	while [ "$(cat "$CONTROL/hold" 2>/dev/null)" = "$n" ]; do touch "$CONTROL/held"; sleep 0.02; done
}
[ ! -e "$CONTROL/picky" ] || grep -avxFf ../authorized_keys new >>/home/alice/refused
moment; $real "$@" || exit; moment`

type faultRig struct {
	site
	relay          *sshuretest.Relay
	control        string
	others         string
	leaver         *sshuretest.Key
	traffic        map[string]int64
	faults, broken int
	kinds          map[string]int
}

func newFaultRig(t *testing.T) *faultRig {
	r := &faultRig{control: sshuretest.TempDir(t), leaver: newKey(t), traffic: map[string]int64{}, kinds: map[string]int{}}
	r.site = newSite(t, sshuretest.Config{Lines: []string{"RevokedKeys /home/alice/refused", "LogLevel ERROR"}, Setup: "install -o alice /dev/null /home/alice/refused"})
	r.relay = sshuretest.NewRelay(t, r.host)
	r.others = "# the team\r\n\nrestrict " + newKey(t).Authorized()
	r.must(os.Chmod(r.control, 0o777))
	r.standIn("mv", "CONTROL="+r.control+"\n"+holdingMove)
	return r
}

func (r *faultRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// live runs each verb on a fresh host and state, with a fault unless dice is nil.
func (r *faultRig) live(dice *rand.Rand) {
	r.home = newHome(r.T)
	r.home.Add("web", r.relay, "KexAlgorithms curve25519-sha256")
	leaver, bootstrap := r.leaver.Authorized(), r.host.Key.Authorized()
	r.host.WriteFile(keyFile, r.others+leaver+strings.TrimSpace(bootstrap), 0o600)
	steps := []struct{ verb, rest string }{
		{"adopt", leaver + bootstrap}, {"adopt --retire", leaver}, {"rotate", leaver}, {"revoke --key " + r.leaver.Path, ""},
	}
	if dice != nil && dice.IntN(2) == 0 {
		steps = steps[1:] // the whole handover in one run
	}
	for _, step := range steps {
		if dice != nil {
			r.breakRun(step.verb, dice)
		}
		before := r.relay.Bytes()
		r.ok(step.verb, "web")
		if dice == nil {
			r.traffic[step.verb] = r.relay.Bytes() - before
		}
		record := r.record()
		r.fileIs(keyFile, r.others+step.rest+record.Keys[0].PublicKey+" sshure\n")
		if record.Keys[0].State != "current" || len(record.Unfinished) > 0 {
			r.Fatalf("%s did not finish: %+v", step.verb, record)
		}
	}
}

func (r *faultRig) breakRun(verb string, dice *rand.Rand) {
	fault := []string{"kill", "kill", "cut", "cut", "stall", "interrupt"}[dice.IntN(6)]
	picky := dice.IntN(4) == 0
	if picky {
		r.must(os.WriteFile(filepath.Join(r.control, "picky"), nil, 0o644))
	}
	when, reached := r.arm(verb, dice)
	cmd := testbin.Command(r, r.home, verb, "web")
	if fault == "stall" {
		cmd.Args = append(cmd.Args, "--timeout", "2s")
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	struck := r.strike(cmd, fault, reached)
	r.relay.Resume()
	_ = os.Remove(filepath.Join(r.control, "hold"))

	ssh, content := r.home.SSH("web", "true"), r.host.ReadFile(keyFile)
	if ssh.Code != 0 || !strings.HasPrefix(content, r.others) {
		r.Fatalf("LOCKOUT or damage after %s, %s at %s, picky host: %v\n%s\nssh: %v\n%s", verb, fault, when, picky, &output, ssh, content)
	}
	if struck {
		r.faults++
		r.kinds[fault+" at "+strings.Fields(when)[0]]++
		if !cmd.ProcessState.Success() {
			r.broken++
		}
	}
	// The rerun meets a healthy host, and need not wait out our own failed logins.
	r.must(os.RemoveAll(r.home.Cache))
	r.host.Run(`while [ -L /home/alice/.sshure-lock ] && kill -0 "$(readlink /home/alice/.sshure-lock)"; do sleep 0.02; done; rm -f "$1"/*; : >/home/alice/refused`, r.control)
}

// arm chooses a moment in the next run: a byte on the wire, either side of a
// rename on the host, a write to the state, or a new login.
func (r *faultRig) arm(verb string, dice *rand.Rand) (when string, reached func() bool) {
	_ = os.Remove(filepath.Join(r.control, "moments"))
	switch dice.IntN(6) {
	case 0:
		n := 1 + dice.IntN(4)
		r.must(os.WriteFile(filepath.Join(r.control, "hold"), []byte(strconv.Itoa(n)), 0o644))
		return fmt.Sprint("rename moment ", n), func() bool {
			_, err := os.Stat(filepath.Join(r.control, "held"))
			return err == nil
		}
	case 1:
		left, last := 1+dice.IntN(5), r.stateFiles()
		return fmt.Sprint("state write ", left), func() bool {
			if now := r.stateFiles(); now != last {
				left, last = left-1, now
			}
			return left == 0
		}
	case 2:
		n, before := 2+dice.IntN(2), r.relay.Connections()
		return fmt.Sprint("login ", n), func() bool { return r.relay.Connections() >= before+n }
	default:
		n, before := dice.Int64N(r.traffic[verb]), r.relay.Bytes()
		r.relay.StallAfter(n)
		return fmt.Sprint("byte ", n), func() bool { return r.relay.Bytes() >= before+n }
	}
}

// stateFiles returns a text that changes with each write to the state.
func (r *faultRig) stateFiles() (text string) {
	paths, _ := filepath.Glob(filepath.Join(r.home.State, "hosts/*/[^.]*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			text += fmt.Sprint(path, info.ModTime())
		}
	}
	return text
}

// strike runs cmd to its end, with the fault if the moment is reached.
func (r *faultRig) strike(cmd *exec.Cmd, fault string, reached func() bool) (struck bool) {
	r.must(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for !reached() {
		select {
		case <-ended:
			return false
		case <-time.After(time.Millisecond):
		}
	}
	switch fault {
	case "kill":
		_ = cmd.Process.Kill()
	case "interrupt":
		_ = cmd.Process.Signal(os.Interrupt)
	case "cut":
		r.relay.Cut()
	case "stall":
		r.relay.Stall()
	}
	if fault != "stall" {
		r.relay.Resume()
		_ = os.Remove(filepath.Join(r.control, "hold"))
	}
	<-ended
	return true
}
