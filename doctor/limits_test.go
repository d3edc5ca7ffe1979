package doctor_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/doctor"
	"github.com/sshure/sshure/sshuretest"
)

func TestLookFromInsideNamesItsLimit(t *testing.T) {
	t.Parallel()
	host := sshuretest.NewSSHD(t, sshuretest.Config{
		Accounts: []sshuretest.Account{{Name: "root", Keys: []*sshuretest.Key{sshuretest.NewKey(t, sshuretest.Ed25519)}}, {Name: "bob"}},
		Lines:    []string{"Match User bob", "AuthorizedKeysFile /srv/1 /srv/2 /srv/3 /srv/4 /srv/5 /srv/6"},
		Setup:    "for i in $(seq 6); do yes '# a comment' | head -c 4000000 >/srv/$i; done",
	})
	home := sshuretest.NewHome(t)
	home.Add("web", host)
	client := sshure.Client{ConfigFile: home.Config, CacheDir: home.Cache}
	defer client.Close()
	_, err := doctor.Check(t.Context(), &client, sshure.Host{Name: "bob@web"}, doctor.Options{Via: "root"})
	if !errors.Is(err, sshure.KeyRefused) || !strings.Contains(err.Error(), "limit of 20971520 bytes") {
		t.Errorf("got %v", err)
	}
}
