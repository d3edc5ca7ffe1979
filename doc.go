// Package sshure logs in wherever ssh does, and says why when it cannot.
//
// A [Client] reads ssh_config, known_hosts, the agent and the user's key files as
// OpenSSH does, and also offers the keys that sshure manages. Its zero value
// behaves as ssh -o BatchMode=yes:
//
//	var client sshure.Client
//	defer client.Close()
//	conn, err := client.Connect(ctx, "web1")
//	...
//	out, err := conn.Command(ctx, "uname", "-r").Output()
//
// A [Conn] runs commands as os/exec does, and dials and listens as net does.
// [Each] spreads work over many hosts. A program that already uses x/crypto/ssh
// can replace its ssh.Dial with [Dial].
//
// A failed login is a [*LoginError]. It names the hop, the [Cause] and the fix,
// says whether it is sure, and gives the outcome of each credential.
package sshure
