package ssh_test

import (
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestRsync(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	r.sh(testbin.Path(t)+" ssh", `set -e; mkdir -p tree/sub; head -c 5000000 /dev/urandom >tree/big; echo small >'tree/sub/a b'
		"$1" -a -e "$SSH" tree/ web:copy/; "$1" -a -e "$SSH" web:copy/ back/; diff -r tree back`, sshuretest.Program(t, "rsync"))
}

func TestGit(t *testing.T) {
	r := newRig(t, sshuretest.Config{Lines: []string{"AcceptEnv GIT_PROTOCOL"}})
	got := r.sh(testbin.Path(t)+" ssh", `set -e; export GIT_SSH_COMMAND=$SSH
		git init -q -b main work; git -C work -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first
		$SSH web git init -q --bare -b main repo
		git -C work push -q web:repo main
		GIT_TRACE_PACKET=$PWD/trace git clone -q ssh://web/~/repo clone
		git -C clone log --format=%s; grep -m1 -o 'version 2' trace`)
	// git asks for version 2 only of a client that answers -G as OpenSSH does.
	if got != "first\nversion 2\n" {
		t.Errorf("got %q", got)
	}
}

func TestScpAndSftp(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	r.sh("", `set -e; head -c 3000000 /dev/urandom >file
		scp -F "$2" -S "$1" file web:one; scp -O -F "$2" -S "$1" web:one back
		printf 'put back two\nget two again\n' | sftp -b - -F "$2" -S "$1" web
		cmp file again`, r.link, r.Config)
}

// Ansible's own options ask for compression and a ControlMaster. With a managed
// key as the only way in, they must not lead to the system's ssh.
func TestAnsible(t *testing.T) {
	r := newRig(t, sshuretest.Config{})
	testbin.OK(t, r.Home, "adopt", "web", "--retire", "--yes")
	r.WriteFile("play.yml", `- hosts: all
  gather_facts: false
  tasks:
    - copy: {content: "from ansible", dest: ~/note}
`)
	r.sh("", `ANSIBLE_SSH_EXECUTABLE=$2 "$1" -i web, --ssh-common-args "-F $3" -e ansible_python_interpreter=/usr/bin/python3 play.yml`,
		sshuretest.Program(t, "ansible-playbook"), r.link, r.Config)
	if calls := r.handedOver(); strings.Contains(calls, "web") { // Ansible itself probes the ssh on PATH, without a host.
		t.Errorf("the system's ssh was called:\n%s", calls)
	}
	if got := r.host.Run("cat /home/alice/note"); got != "from ansible" {
		t.Errorf("the play left %q", got)
	}
}
