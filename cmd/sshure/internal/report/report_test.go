package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

type value struct {
	Kernel string `json:"kernel"`
	Status string `json:"status,omitempty"`
}

type result = sshure.Result[value]

func shown(width int, asJSON bool, results ...result) string {
	var out bytes.Buffer
	screen := New(&out, io.Discard)
	screen.JSON, screen.Stdout.width = asJSON, width
	for i := range results {
		results[i].Index = i
	}
	// Hosts finish in any order.
	slices.Reverse(results)
	Results(screen, len(results), slices.Values(results), View[value]{Text: func(v value) string { return v.Kernel }})
	return out.String()
}

func on(name string, err error) result { return result{Host: sshure.Host{Name: name}, Err: err} }

func refusal(hop string, cause sshure.Cause) *sshure.LoginError {
	return &sshure.LoginError{Hop: hop, Diagnosis: sshure.Diagnosis{Cause: cause, Certain: true, Message: "no way in to " + hop, Fix: "mend " + hop}}
}

func TestFailureLayout(t *testing.T) {
	err := &sshure.LoginError{
		Hop: "node2",
		Diagnosis: sshure.Diagnosis{
			Cause: sshure.KeyRefused, Message: "every key was refused", Fix: "add one",
			Possible: []sshure.Cause{sshure.KeyNotAuthorized, sshure.NoSuchUser},
		},
		Attempts: []sshure.Attempt{
			{Kind: "agent", Name: `ED25519-CERT "ops"`, Outcome: sshure.Refused, Detail: "valid until 09:04"},
			{Kind: "file", Name: "/keys/id_rsa", Origin: "config:12", Outcome: sshure.Refused},
			{Kind: "password", Outcome: sshure.NotAllowed},
		},
	}
	want := `✗ node2  proving the key: every key was refused
    agent  ED25519-CERT "ops"  refused: valid until 09:04
    file   /keys/id_rsa        refused  (config:12)
    password                   not allowed
  cause: key_refused, not certain; or key_not_authorized, no_such_user
  fix: add one
`
	if got := shown(80, false, on("node2", fmt.Errorf("proving the key: %w", err))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFixWrapsAroundItsCommands(t *testing.T) {
	got := wrapFix("first run `ls -l /run/x.sock`, then: usermod -aG docker alice", 24)
	if want := "first run\n    `ls -l /run/x.sock`,\n    then:\n    usermod -aG docker alice"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestFleetIsGroupedByCause(t *testing.T) {
	var results []result
	for i := range 200 {
		name := fmt.Sprintf("web%03d", i)
		results = append(results, on(name, refusal(name, []sshure.Cause{sshure.KeyRefused, sshure.ConnectionRefused}[i%2])))
	}
	got := shown(80, false, results...)
	if strings.Count(got, "✗ 100 hosts") != 2 || strings.Count(got, "fix:") != 2 || !strings.HasSuffix(got, "200 hosts: 200 unreachable\n") {
		t.Errorf("want two paragraphs and a tally:\n%s", got)
	}
	for _, r := range results {
		if !strings.Contains(got, r.Host.Name) {
			t.Errorf("%s is not named", r.Host.Name)
		}
	}
	for line := range strings.Lines(got) {
		if columns(line) > 81 {
			t.Errorf("wider than the terminal: %s", line)
		}
	}
}

func TestDeadJumpHostIsOneFailure(t *testing.T) {
	dead := refusal("bastion", sshure.ConnectionRefused)
	dead.Jump = true
	healthy := result{Host: sshure.Host{Name: "c"}, Value: value{Kernel: "6.1\nmore"}, Warnings: []string{"it ends soon"}}
	want := `✓ c  6.1
    more

! c  warning: it ends soon

✗ 2 hosts  jump host bastion: no way in to bastion
  cause: connection_refused
  fix: mend bastion
  hosts: a b

3 hosts: 1 ok, 2 unreachable
`
	if got := shown(0, false, on("a", dead), on("b", dead), healthy); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestJSON(t *testing.T) {
	for want, r := range map[string]result{
		`{"host":"a","status":"ok","kernel":"<6>"}`:       {Host: sshure.Host{Name: "a"}, Value: value{Kernel: "<6>", Status: "shadowed"}},
		`{"host":"a","status":"failed","message":"lost"}`: on("a", errors.New("lost")),
		`{"host":"a","status":"unreachable","hop":"b","cause":"not_ssh","certain":true,"message":"no way in to b","fix":"mend b","attempts":[]}`: on("a", refusal("b", sshure.NotSSH)),
		`{"host":"a","status":"failed","cause":"sudo_denied","certain":false,"message":"no"}`: on("a",
			&sshure.NeedError{Diagnosis: sshure.Diagnosis{Cause: sshure.SudoDenied, Message: "no"}}),
	} {
		if got := shown(0, true, r); got != want+"\n" {
			t.Errorf("got  %swant %s", got, want)
		}
	}
}

func TestNoControlCharacterGetsThrough(t *testing.T) {
	const bad = "\x1b[2J\a\r\u009b"
	err := &sshure.LoginError{
		Hop: bad, Jump: true, Banner: "hello" + bad, Diagnosis: sshure.Diagnosis{Cause: sshure.NotSSH, Message: bad, Fix: bad},
		Attempts: []sshure.Attempt{{Kind: "file", Name: bad, Detail: bad, Origin: bad}},
	}
	got := shown(80, false, on(bad, err), on(bad, err), on(bad, errors.New(bad)),
		result{Host: sshure.Host{Name: bad}, Value: value{Kernel: bad + "\n" + bad}, Warnings: []string{bad}})
	if strings.ContainsFunc(got, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
		t.Errorf("got %q", got)
	}
}

func chunks(t *rapid.T) []string {
	pieces := []string{"a", "\n", "\r", "\x1b", "\xe2", "\x82", "\xac", "\xff", "é", `"`}
	return rapid.SliceOf(rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
	})).Draw(t, "chunks")
}

func TestOutputDoesNotDependOnChunks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := chunks(t)
		for host, label := range map[string]string{"": "", "web": "web: "} {
			var got, want strings.Builder
			output := New(&got, io.Discard).Stdout.Output(host)
			for _, part := range parts {
				_, _ = io.WriteString(output, part)
			}
			output.Close()
			for line := range strings.Lines(escape.Text(strings.Join(parts, ""))) {
				want.WriteString(label + strings.TrimSuffix(line, "\n") + "\n")
			}
			if got.String() != want.String() {
				t.Fatalf("got %q, want %q", &got, &want)
			}
		}
	})
}

func TestBytesSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The padding puts the odd bytes across the edge of the first read.
		data := strings.Repeat("x", rapid.SampledFrom([]int{0, 64<<10 - 2}).Draw(t, "padding")) + strings.Join(chunks(t), "")
		line := bytes.NewBufferString(`{"a":0`)
		if err := BytesMember(line, "out", io.NewSectionReader(strings.NewReader(data), 0, int64(len(data)))); err != nil {
			t.Fatal(err)
		}
		var got struct {
			Out   string
			Exact []byte `json:"out_base64"`
		}
		if err := json.Unmarshal(append(line.Bytes(), '}'), &got); err != nil {
			t.Fatal(err)
		}
		if got.Out != string([]rune(data)) || utf8.ValidString(data) != (got.Exact == nil) || got.Exact != nil && string(got.Exact) != data {
			t.Fatalf("came back as %q and %q", strings.TrimLeft(got.Out, "x"), bytes.TrimLeft(got.Exact, "x"))
		}
	})
}

func TestJSONHoldsNoControlCharacter(t *testing.T) {
	got := shown(80, true, result{Host: sshure.Host{Name: "web"}, Value: value{Kernel: "\x1b\x7f\u009b\u202eé"}})
	if want := `"kernel":"\u001b\u007f\u009b\u202eé"`; !strings.Contains(got, want) {
		t.Errorf("got %q, want %s in it", got, want)
	}
}
