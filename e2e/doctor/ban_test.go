package doctor_test

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// A penalising host is OpenSSH 10.5 on its defaults. Its names "wrong1"... have
// a key that it does not know, and "right1"... one that it does.
func penalising(t *testing.T, names int) (*sshuretest.SSHD, *sshuretest.Home) {
	server, home := sshuretest.NewSSHD(t, sshuretest.Config{Daemon: sshuretest.OpenSSH105}), sshuretest.NewHome(t)
	wrong := sshuretest.NewKey(t, sshuretest.Ed25519)
	for i := 1; i <= names; i++ {
		home.Add(fmt.Sprint("wrong", i), server, "IdentityFile "+wrong.Path)
		home.Add(fmt.Sprint("right", i), server)
	}
	return server, home
}

func wantNoBan(t *testing.T, server *sshuretest.SSHD, home *sshuretest.Home) {
	t.Helper()
	if result := home.SSH("right1", "true"); result.Code != 0 {
		t.Errorf("ssh with the right key: %v", result)
	}
	testbin.OK(t, home, "doctor", "right1")
	if log := server.Log(); !strings.Contains(log, "deferred penalty") || strings.Contains(log, "activating") || regexp.MustCompile("drop connection.*penalty").MatchString(log) {
		t.Errorf("want penalties that never took effect:\n%s", log)
	}
}

// Waiting out every pause takes 100 s, so by default most runs are given too
// little time and hold back. SSHURE_BAN_TIMEOUT=1m lets all twenty through.
func TestTwentyWrongKeysInARowCauseNoBan(t *testing.T) {
	t.Parallel()
	server, home := penalising(t, 1)
	causes := map[string]int{}
	for run := range 20 {
		timeout := cmp.Or(os.Getenv("SSHURE_BAN_TIMEOUT"), "2s")
		if run < 4 { // as many as get plain ssh banned
			timeout = "1m"
		}
		lines, _ := testbin.JSON(t, home, "doctor", "wrong1", "--timeout", timeout)
		causes[lines["wrong1"].Status+" "+lines["wrong1"].Cause]++
	}
	if refused := causes["unreachable key_refused"]; refused < 4 {
		t.Errorf("the runs ended as %v", causes)
	}
	t.Log(causes)
	wantNoBan(t, server, home)
}

func TestParallelProcessesCauseNoBan(t *testing.T) {
	t.Parallel()
	server, home := penalising(t, 12)
	for _, c := range []struct {
		hosts, timeout string
		code           int
	}{{"right[1-12]", "1m", 0}, {"wrong[1-12]", "3s", 1}} {
		var wg sync.WaitGroup
		for range 4 {
			cmd := testbin.Command(t, home, "run", c.hosts, "--timeout", c.timeout, "--", "true")
			wg.Go(func() {
				if result := sshuretest.Run(t, cmd); result.Code != c.code {
					t.Errorf("%s: %v", c.hosts, result)
				}
			})
		}
		wg.Wait()
	}
	wantNoBan(t, server, home)
}
