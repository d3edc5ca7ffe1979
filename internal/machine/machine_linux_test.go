package machine

import (
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m.Run) }

func TestOnlyTheDiskOutlastsABoot(t *testing.T) {
	for _, init := range []Init{Systemd, Cron} {
		t.Run(string(init), func(t *testing.T) {
			t.Parallel()
			m := Start(t, init)
			for _, end := range []func(){m.Reboot, m.Reset} {
				m.AwaitSSH("deploy@box", "sudo touch /etc/kept /run/lost && sudo nft add table inet lost")
				end()
				m.AwaitBoot()
				if got := m.AwaitSSH("box", "ls /etc /run; nft list tables"); !strings.Contains(got, "kept") || strings.Contains(got, "lost") {
					t.Errorf("after the boot:\n%s", got)
				}
			}
		})
	}
}
