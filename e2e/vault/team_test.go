package vault

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/internal/testvault"
	"github.com/sshure/sshure/sshuretest"
)

// SSHURE_ROUNDS sets how often each controller rotates.
func TestFiveControllersRotateTwentyHosts(t *testing.T) {
	t.Parallel()
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("SSHURE_ROUNDS"), "2"))
	server, bootstrap := testvault.Start(t), sshuretest.NewKey(t, sshuretest.Ed25519)
	token := server.Issue("least", testvault.LeastPolicy)
	config := sshuretest.Config{Lines: []string{"MaxStartups 200", "LogLevel ERROR"}}
	var hosts []string
	for i := range 20 {
		hosts = append(hosts, fmt.Sprint("host", i))
		config.Accounts = append(config.Accounts, sshuretest.Account{Name: hosts[i], Keys: []*sshuretest.Key{bootstrap}})
	}
	sshd := sshuretest.NewSSHD(t, config)
	// Each host is an account behind an address of its own.
	var addresses []*sshuretest.Relay
	for range hosts {
		addresses = append(addresses, sshuretest.NewRelay(t, sshd))
	}
	controller := func(port int) *sshuretest.Home {
		home := newController(t, port, token)
		for i, name := range hosts {
			home.Add(name, addresses[i], "User "+name)
		}
		return home
	}
	testbin.OK(t, controller(server.Port), "adopt", append(hosts, "--retire")...)

	var team sync.WaitGroup
	for n := range uint64(5) {
		link := sshuretest.NewRelay(t, sshuretest.Endpoint{Port: server.Port})
		home, dice := controller(link.Port), rand.New(rand.NewPCG(1, n))
		team.Go(func() {
			for range rounds {
				order := dice.Perm(len(hosts))
				cmd := testbin.Command(t, home, "rotate", "--parallel", "4")
				for _, i := range order {
					cmd.Args = append(cmd.Args, hosts[i])
				}
				ended := make(chan struct{})
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				go func() {
					_ = cmd.Wait()
					close(ended)
				}()
				until, fault := link.Bytes()+dice.Int64N(800_000), dice.IntN(3)
				sshuretest.Eventually(t, "the run ends or its fault is due", func() bool {
					select {
					case <-ended:
						return true
					default:
						return link.Bytes() >= until
					}
				})
				[]func(){func() { _ = cmd.Process.Kill() }, link.Cut, link.Down}[fault]()
				<-ended
				link.Resume()
			}
			holdsNoPrivateKey(t, home.Dir)
		})
	}
	team.Wait()

	sixth := controller(server.Port)
	testbin.OK(t, sixth, "run", append(hosts, "--", "true")...)
	stored, onHosts := testbin.OK(t, sixth, "keys", "--json").Stdout, func() []string {
		return regexp.MustCompile(`AAAA\S+`).FindAllString(sshd.Run("cat /home/*/.ssh/authorized_keys"), -1)
	}
	for _, key := range onHosts() {
		if !strings.Contains(stored, key) {
			t.Errorf("a host has %s, and Vault does not", key)
		}
	}
	made := strings.Count(stored, `"fingerprint"`) - len(hosts)
	t.Logf("%d keys were made, and %d steps left unfinished", made, strings.Count(stored, "run sshure adopt"))
	if made == 0 {
		t.Error("no rotation got under way")
	}
	testbin.OK(t, sixth, "adopt", hosts...)
	if keys := onHosts(); len(keys) != len(hosts) {
		t.Errorf("after the work is finished, the hosts have %d keys", len(keys))
	}
}
