package nixos

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func writeState(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func privateKey(t *testing.T) string {
	t.Helper()
	pem, err := os.ReadFile(sshuretest.NewKey(t, sshuretest.Ed25519).Path)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem)
}

func summarize(t *testing.T, path string) string {
	t.Helper()
	machines, err := ReadNixOps(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, m := range machines {
		lines = append(lines, fmt.Sprintf("%s %s@%s:%d key=%v warnings=%d", m.Host.Name, m.Host.User, m.Host.Address, m.Host.Port, m.Key != nil, len(m.Warnings)))
	}
	return strings.Join(lines, "\n")
}

func TestReadExport(t *testing.T) {
	key, _ := json.Marshal(privateKey(t))
	export := fmt.Sprintf(`{
	"a1": {"name": "prod", "resources": {
		"web": {"type": "none", "targetHost": "web.example", "targetPort": "2222", "targetUser": "deploy", "none.sshPrivateKey": %s, "none.sshPublicKeyDeployed": "0"},
		"db": {"type": "ec2", "vmId": "i-1", "publicIpv4": "192.0.2.7", "ec2.keyPair": "pair-1", "sshOptions": "[\"-4\"]"},
		"pair": {"type": "ec2-keypair", "ec2.keyPairName": "pair-1", "privateKey": %[1]s},
		"planned": {"type": "none"}}},
	"b2": {"name": "test", "resources": {
		"web": {"type": "libvirtd", "privateIpv4": "2001:db8::1", "targetPort": 22, "index": null, "libvirtd.clientPrivateKey": %[1]s}}}}`, key)
	const want = `db root@192.0.2.7:0 key=true warnings=1
planned root@:0 key=false warnings=1
prod.web deploy@web.example:2222 key=true warnings=0
test.web root@2001:db8::1:22 key=true warnings=0`
	for _, text := range []string{export, "\ufeff" + strings.ReplaceAll(export, "\n", "\r\n")} {
		if got := summarize(t, writeState(t, text)); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestReadDatabaseWithItsLog(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "deployments.nixops")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`pragma journal_mode = wal;
		create table DeploymentAttrs(deployment text, name text, value text);
		create table Resources(id integer primary key, deployment text, name text, type text);
		create table ResourceAttrs(machine integer, name text, value text);
		insert into Resources values (1, 'a1', 'web', 'none');
		insert into ResourceAttrs values (1, 'targetHost', 'web.example');
		pragma wal_checkpoint(truncate);
		insert into ResourceAttrs values (1, 'targetPort', 2222), (1, 'none.sshPrivateKey', ?)`, privateKey(t))
	if err != nil {
		t.Fatal(err)
	}
	files := func() (all string) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			all += entry.Name() + string(content)
		}
		return all
	}
	before := files()
	if got := summarize(t, path); got != "web root@web.example:2222 key=true warnings=0" {
		t.Error(got)
	}
	if files() != before {
		t.Error("the state was changed")
	}

	main, _ := os.ReadFile(path)
	if got := summarize(t, writeState(t, string(main))); got != "web root@web.example:0 key=false warnings=0" {
		t.Errorf("the key was meant to be in the log alone: %s", got)
	}
	if _, err := ReadNixOps(t.Context(), writeState(t, string(main[:len(main)-5000]))); err == nil {
		t.Error("a database that was cut short was read")
	}
}

var damagedStates = map[string]string{
	"":           "neither",
	"{\n\n oops": "state:3",
	"[]":         "neither",
	`{"a": {}}`:  "no machines",
	`{"a": {"resources": {"web": {"type": "none", "targetPort": "http"}}}}`:             `machine "web": targetPort`,
	`{"a": {"resources": {"web": {"targetHost": "-oProxyCommand=x"}}}}`:                 "not a user at a host",
	`{"a": {"resources": {"web\nHost *": {"targetHost": "x"}}}}`:                        "not a user at a host",
	`{"a": {"resources": {"web": {"type": "none", "none.sshPrivateKey": "-----BEG"}}}}`: "private key is damaged",
	"SQLite format 3\x00 and no more":                                                   "neither",
}

func TestDamagedStates(t *testing.T) {
	for text, want := range damagedStates {
		if _, err := ReadNixOps(t.Context(), writeState(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadNixOps(f *testing.F) {
	f.Add(`{"a": {"resources": {"web": {"targetHost": "x", "targetPort": "22"}}}}`)
	for text := range damagedStates {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		machines, _ := ReadNixOps(t.Context(), writeState(t, text))
		for _, m := range machines {
			if strings.ContainsAny(m.Host.Name+m.Host.Address+m.Host.User, "\n\r`$;") {
				t.Errorf("%+v", m.Host)
			}
		}
	})
}
