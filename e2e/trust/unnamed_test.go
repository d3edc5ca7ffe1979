package trust_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

func TestCertificateWithoutPrincipalsGoesByTheUsersSSH(t *testing.T) {
	t.Parallel()
	key, ca := sshuretest.NewKey(t, sshuretest.Ed25519), sshuretest.NewCA(t)
	if got := sshuretest.Run(t, sshuretest.NewHome(t).Command("ssh-keygen", "-s", ca.Path, "-h", "-I", "unnamed", key.Path+".pub")); got.Code != 0 {
		t.Fatal(got)
	}
	host := sshuretest.NewSSHD(t, sshuretest.Config{HostKeys: []*sshuretest.Key{key}, Lines: []string{"HostCertificate " + key.Path + "-cert.pub"}})
	for release, in := range map[string]bool{"8.7": true, "10.5": false} {
		home, program := sshuretest.NewHome(t), sshuretest.Program(t, "conda/openssh-"+release+"/bin/ssh")
		home.AddUnknown("h", host)
		home.Trust("@cert-authority * " + ca.Authorized())
		home.Setenv("PATH", filepath.Dir(program)+":"+os.Getenv("PATH"))
		theirs := sshuretest.Run(t, home.Command(program, "-F", home.Config, "h", "true"))
		if ours := testbin.Run(t, home, "run", "h", "--", "true"); (theirs.Code == 0) != in || (ours.Code == 0) != in {
			t.Errorf("with ssh %s, both should get in: %t\nssh: %v\nsshure: %v", release, in, theirs, ours)
		}
	}
}
