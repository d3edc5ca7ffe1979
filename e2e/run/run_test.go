// Package run_test drives the run verb and the frame that all verbs share.
package run_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

// fleet returns a home in which web1 to webN are accounts u1 to uN of one sshd.
func fleet(t *testing.T, n int, account sshuretest.Account) (*sshuretest.Home, *sshuretest.SSHD) {
	t.Helper()
	t.Parallel()
	account.Keys = []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}
	var config sshuretest.Config
	for i := range n {
		account.Name = fmt.Sprint("u", i+1)
		config.Accounts = append(config.Accounts, account)
	}
	host, home := sshuretest.NewSSHD(t, config), sshuretest.NewHome(t)
	for i, account := range config.Accounts {
		home.Add(fmt.Sprint("web", i+1), host, "User "+account.Name)
	}
	return home, host
}

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func expect(t *testing.T, got sshuretest.Result, code int, stdout string, inStderr ...string) {
	t.Helper()
	missing := slices.ContainsFunc(inStderr, func(s string) bool { return !strings.Contains(got.Stderr, s) })
	if got.Code != code || got.Stdout != stdout || missing {
		t.Errorf("want status %d, stdout %.200q and %q in stderr; got %.2000s", code, stdout, inStderr, got)
	}
}

func TestOneHostPipedIsUnchanged(t *testing.T) {
	home, _ := fleet(t, 1, sshuretest.Account{})
	data := make([]byte, 3<<20)
	rand.Read(data)
	cmd := testbin.Command(t, home, "run", "web1", "--", "cat")
	cmd.Stdin = bytes.NewReader(data)
	expect(t, sshuretest.Run(t, cmd), 0, string(data))

	words := []string{"printf", `'%s|'`, "a b", "$USER;", "printf", "oops", ">&2"}
	got, want := testbin.Run(t, home, "run", append([]string{"web1", "--"}, words...)...), home.SSH(append([]string{"web1"}, words...)...)
	if got != want {
		t.Errorf("got %v\nssh gives %v", got, want)
	}
}

func TestLinesAreLabelledAndEscaped(t *testing.T) {
	home, _ := fleet(t, 2, sshuretest.Account{})
	got := testbin.Run(t, home, "run", "web[1-2]", "--", `printf '\033[2J%s\nend' $USER; echo oops >&2; test $USER = u1 || exit 3`)
	got.Stdout = sortedLines(got.Stdout)
	expect(t, got, 1, "web1: \\x1b[2Ju1\nweb1: end\nweb2: \\x1b[2Ju2\nweb2: end\n",
		"web1: oops\n", "✗ web2  ", "status 3", "2 hosts: 1 ok, 1 failed")
}

func TestFold(t *testing.T) {
	home, _ := fleet(t, 3, sshuretest.Account{})
	got := testbin.Run(t, home, "run", "web[1-3]", "--fold", "--", `test $USER = u1 && echo odd || seq 20000`)
	var common strings.Builder
	for i := range 20000 {
		fmt.Fprintln(&common, i+1)
	}
	expect(t, got, 0, "--- web2 web3 (2 hosts)\n"+common.String()+"--- web1\nodd\n")
}

func TestEveryHostGetsStdinAndJSONKeepsEveryByte(t *testing.T) {
	home, _ := fleet(t, 3, sshuretest.Account{})
	data := make([]byte, 1<<20)
	rand.Read(data)
	cmd := testbin.Command(t, home, "run", "--json", "--batch", "2", "web[1-3]", "--", "cat; echo é >&2")
	cmd.Stdin = bytes.NewReader(data)
	lines := testbin.Decode[struct {
		Stderr string
		Exact  []byte `json:"stdout_base64"`
		Code   *int   `json:"exit_code"`
	}](t, sshuretest.Run(t, cmd))
	if len(lines) != 3 {
		t.Fatalf("got %d lines", len(lines))
	}
	for _, line := range lines {
		if !bytes.Equal(line.Exact, data) || line.Stderr != "é\n" || line.Code == nil || *line.Code != 0 {
			t.Errorf("got %d bytes, stderr %q, code %v", len(line.Exact), line.Stderr, line.Code)
		}
	}
}

func TestStdinThatNeverEndsHoldsNobodyUp(t *testing.T) {
	home, _ := fleet(t, 2, sshuretest.Account{})
	idle, open, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()
	defer open.Close()
	for _, hosts := range []string{"web1", "web[1-2]"} {
		cmd := testbin.Command(t, home, "run", hosts, "--", "true")
		cmd.Stdin = idle
		expect(t, sshuretest.Run(t, cmd), 0, "")
	}
	cmd := testbin.Command(t, home, "run", "-n", "web1", "--", "cat")
	cmd.Stdin = idle
	expect(t, sshuretest.Run(t, cmd), 0, "")
}

func TestScript(t *testing.T) {
	home, _ := fleet(t, 1, sshuretest.Account{Shell: "/usr/bin/fish"})
	const body = "printf '%s|' \"$1\" \"$2\"\n\ncat\n"
	for name, script := range map[string]string{
		"plain":   body,
		"windows": "\ufeff" + strings.ReplaceAll("#!/bin/sh\n"+body, "\n", "\r\n"),
		"old mac": strings.ReplaceAll("# a comment\n"+body, "\n", "\r"),
		"bash":    "#!/usr/bin/env bash\nwords=(\"$@\")\n[[ ${#words[@]} == 2 ]] || exit 9\n" + body,
		"large":   "#!/bin/bash\n" + strings.Repeat(": a line that does nothing\n", 10000) + body,
	} {
		cmd := testbin.Command(t, home, "run", "web1", "--script", home.WriteFile(name, script), "--", "a b", "$(id)'")
		cmd.Stdin = strings.NewReader("input")
		expect(t, sshuretest.Run(t, cmd), 0, "a b|$(id)'|input")
	}
}

func TestSudoTakesThePasswordAndLeavesStdin(t *testing.T) {
	home, _ := fleet(t, 1, sshuretest.Account{Password: "open sesame", Sudo: "ALL=(ALL) ALL"})
	hosts, _ := testbin.JSON(t, home, "run", "--sudo", "web1", "--", "id -u")
	if got := hosts["web1"]; got.Status != "failed" || got.Cause != "sudo_needs_password" {
		t.Errorf("without a password: %+v", got)
	}
	cmd := testbin.Command(t, home, "run", "web1", "--sudo", "--password-file", home.WriteFile("password", "\ufeffopen sesame\r\n"), "--", "id -u; cat")
	cmd.Stdin = strings.NewReader("input")
	expect(t, sshuretest.Run(t, cmd), 0, "0\ninput")
}

func TestRollingChangeStops(t *testing.T) {
	home, _ := fleet(t, 4, sshuretest.Account{})
	for flags, want := range map[string]string{
		"--batch 1":                     "ok failed skipped skipped",
		"--batch 1 --max-failures 2":    "ok failed failed skipped",
		"--parallel 1 --max-failures 0": "ok failed skipped skipped",
		"--parallel 1":                  "ok failed failed failed",
	} {
		hosts, result := testbin.JSON(t, home, "run", append(strings.Fields(flags), "web[1-4]", "--", "test $USER = u1")...)
		got := strings.Join([]string{hosts["web1"].Status, hosts["web2"].Status, hosts["web3"].Status, hosts["web4"].Status}, " ")
		if got != want || result.Code != 1 {
			t.Errorf("%s: got %s and status %d, want %s", flags, got, result.Code, want)
		}
	}
}

func TestDryRunRunsNothing(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	expect(t, testbin.Run(t, home, "run", "web1", "--dry-run", "--", "touch", "ran"), 0, "✓ web1  would run: touch ran\n")
	host.Run("test ! -e /home/u1/ran")
}

func sleepers(host *sshuretest.SSHD) string {
	return strings.TrimSpace(host.Run("pgrep -xc sleep || true"))
}

func TestInterruptStopsRemoteCommands(t *testing.T) {
	home, host := fleet(t, 3, sshuretest.Account{})
	var stderr bytes.Buffer
	cmd := testbin.Command(t, home, "run", "--parallel", "2", "web[1-3]", "--", "sleep 600; touch finished")
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	sshuretest.Eventually(t, "the commands to start", func() bool { return sleepers(host) == "2" })
	_ = cmd.Process.Signal(syscall.SIGINT)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "1 skipped") {
		t.Errorf("%v\n%s", cmd.ProcessState, &stderr)
	}
	sshuretest.Eventually(t, "the commands to stop", func() bool { return sleepers(host) == "0" })
	host.Run("test ! -e /home/u1/finished")
}

func TestInterruptedLoginBlamesNobody(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	relay := sshuretest.NewRelay(t, host)
	home.Add("slow", relay)
	relay.Stall()
	var stdout bytes.Buffer
	cmd := testbin.Command(t, home, "run", "--json", "slow", "--", "true")
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	sshuretest.Eventually(t, "the connection", func() bool { return relay.Connections() == 1 })
	_ = cmd.Process.Signal(syscall.SIGINT)
	if _ = cmd.Wait(); strings.Contains(stdout.String(), `"cause"`) || !strings.Contains(stdout.String(), "interrupted") {
		t.Errorf("got %s", &stdout)
	}
}

func TestClosedOutputStopsRemoteCommands(t *testing.T) {
	home, host := fleet(t, 3, sshuretest.Account{})
	var stderr bytes.Buffer
	cmd := testbin.Command(t, home, "run", "--parallel", "2", "web[1-3]", "--", "mkfifo cue; sleep 600 & cat cue; wait")
	cmd.Stderr = &stderr
	head, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	sshuretest.Eventually(t, "the commands to start", func() bool { return sleepers(host) == "2" })
	head.Close()
	host.Run("echo hello >/home/u1/cue") // The other host stays silent.
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "1 skipped") {
		t.Errorf("%v\n%s", cmd.ProcessState, &stderr)
	}
	sshuretest.Eventually(t, "the commands to stop", func() bool { return sleepers(host) == "0" })
}

func TestTimeoutStopsRemoteCommands(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	// On a slow machine the limit may end the login instead.
	hosts, result := testbin.JSON(t, home, "run", "--timeout", "2s", "web1", "--", "sleep 600")
	if got := hosts["web1"]; result.Code != 1 || got.Status == "ok" || strings.Contains(got.Message, "context") {
		t.Errorf("got %v", result)
	}
	sshuretest.Eventually(t, "the command to stop", func() bool { return sleepers(host) == "0" })
}

func TestCutLinkIsUnknown(t *testing.T) {
	home, host := fleet(t, 1, sshuretest.Account{})
	relay := sshuretest.NewRelay(t, host)
	home.Add("flaky", relay)
	relay.CutAfter(200_000)
	hosts, result := testbin.JSON(t, home, "run", "flaky", "--", "echo once >>log; yes")
	if hosts["flaky"].Status != "unknown" || result.Code != 1 || strings.Contains(result.Stdout, "exit_code") {
		t.Errorf("got %.300s", result)
	}
	if log := host.ReadFile("/home/u1/log"); log != "once\n" {
		t.Errorf("the command left %q", log)
	}
}
