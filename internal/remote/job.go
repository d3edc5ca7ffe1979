package remote

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Kind says who reads a job's text.
type Kind int

// The kinds of job.
const (
	Program Kind = iota // the text names a program, which gets the arguments
	Script              // /bin/sh reads the text, with the arguments as $1...
	Line                // the login shell reads the text
)

// A Job is something to run on a host.
type Job struct {
	Kind   Kind
	Text   string
	Args   []string
	Env    []string // NAME=value
	Offer  []string // NAME=value, for the server to take or leave
	Dir    string
	Sudo   bool
	Stdin  bool // the caller has input for it
	Secret bool // the text and arguments of a Script
}

// secret reports whether the job must stay off command lines, which anyone can read.
func (j Job) secret() bool { return j.Secret || len(j.Env) > 0 }

var assignment = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*=`)

func (j Job) check() error {
	for _, texts := range [][]string{{j.Text, j.Dir}, j.Args, j.Env} {
		for _, text := range texts {
			if strings.Contains(text, "\x00") {
				return errors.New("a command cannot hold a NUL byte")
			}
		}
	}
	for i, pair := range j.Env {
		if !assignment.MatchString(pair) {
			return fmt.Errorf("environment entry %d is not NAME=value", i+1)
		}
	}
	if j.Kind == Program && (j.Text == "" || j.Text[0] == '-') {
		return fmt.Errorf("%q is not the name of a program", j.Text)
	}
	return nil
}

// A plan is one try at starting a job: the text to send, and what the host
// will say back.
type plan struct {
	nonce   string
	limit   int      // the longest command that the server takes
	csh     bool     // the login shell is known to be csh
	scripts []string // sent on stdin, each when the host asks for it
}

func newPlan(limit int, csh bool) *plan {
	return &plan{nonce: rand.Text()[:16], limit: limit, csh: csh}
}

// token starts every event on the wire.
func (p *plan) token() string { return "sshure:" + p.nonce + " " }

// tag is the token as a shell word. The empty quotes keep a forced command that
// prints $SSH_ORIGINAL_COMMAND from passing for ours.
func (p *plan) tag() string { return `sshure:""` + p.nonce }

// announce ends the start-up noise on both streams and reports a process id.
func (p *plan) announce(pid string) string {
	return fmt.Sprintf("echo %[1]s %s >&2; echo %[1]s %[3]s %s", p.tag(), eventStderr, eventStart, pid)
}

// fetch returns a short script that reads script from stdin and runs it. head
// may read ahead, which is harmless: nothing more is sent until the next event.
// The braces keep a script that was cut short from running.
func (p *plan) fetch(script string) string {
	script = "{ " + script + "\n}\n"
	p.scripts = append(p.scripts, script)
	return fmt.Sprintf(`echo %s %s %d; eval "$(head -n %d)"`, p.tag(), eventRead, len(p.scripts)-1, strings.Count(script, "\n"))
}

// command returns the exec request for a job that needs no sudo.
func (p *plan) command(j Job) string {
	if j.Kind == Line && j.Dir == "" && len(j.Env) == 0 {
		if line := p.line(j.Text); len(line) <= p.limit {
			return line
		}
	}
	script := p.script(j)
	if j.secret() {
		return viaSh(p.fetch(script))
	}
	// A Bourne login shell can start a program itself and save an exec. Not zsh
	// and ksh, whose exec prefers a builtin of the same name.
	short := `test "${ZSH_VERSION-}${KSH_VERSION-}" || { ` + script + "; exit; }"
	if j.Kind == Program && portable(short) {
		return ifBourne + "eval " + Quote(short) + "; " + viaSh(script)
	}
	return p.fit("", script)
}

// fit returns an exec request that runs first and then script, however long.
func (p *plan) fit(first, script string) string {
	if len(script) < p.limit {
		if line := viaSh(first + script); len(line) <= p.limit {
			return line
		}
	}
	return viaSh(first + p.fetch(script))
}

// script returns the job as a script for /bin/sh.
func (p *plan) script(j Job) string {
	var out strings.Builder
	if j.Dir != "" {
		dir := j.Dir
		if dir[0] != '/' {
			dir = "./" + dir // neither an option nor looked up in CDPATH
		}
		fmt.Fprintf(&out, "cd %[1]s 2>/dev/null || { %s; cd %[1]s; exit 126; }; ", Quote(dir), p.announce("$$"))
	}
	if j.Kind == Line {
		out.WriteString(`set -- "${1:-${SHELL:-/bin/sh}}"; `) // sudo changes $SHELL, so it passes the user's as $1
	}
	if len(j.Env) > 0 {
		out.WriteString("export " + Quote(j.Env...) + "; ")
	}
	switch j.Kind {
	case Program:
		out.WriteString(p.announce("$$") + "; exec " + Quote(append([]string{j.Text}, j.Args...)...))
	case Script:
		out.WriteString(p.announce("$$") + "; set -- " + Quote(j.Args...) + "; eval " + Quote(j.Text))
	case Line:
		out.WriteString(`exec "$1" -c ` + Quote(p.line(j.Text)))
	}
	return out.String()
}

// line returns text for the login shell that announces itself and runs line.
// zsh and fish parse all their input before running any, so line goes through
// eval, or its syntax errors would hide the announcement.
func (p *plan) line(line string) string {
	announce := "/bin/sh -c " + Quote(p.announce("$PPID"))
	if p.csh {
		return announce + "\n" + line
	}
	// csh can neither quote a line break nor eval a pipeline. It reads line by line,
	// so it can say who it is before it meets either.
	return ifCsh + "exec echo " + p.tag() + " " + eventCsh + "\n" +
		ifBourne + "eval " + Quote(p.announce("$$")) + " || " + announce +
		"; eval " + Quote(" "+line) // the space keeps it from being an option
}
