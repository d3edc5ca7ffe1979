package login_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sshure/sshure/sshuretest"
)

func TestCredentialsOnlySSHHas(t *testing.T) {
	matrix(t, []setUp{{"PKCS#11", debian, token}, {"Kerberos", debian, kerberos}, {"Kerberos with delegation", debian, func(w *world) {
		w.Prepend("GSSAPIDelegateCredentials yes")
		kerberos(w)
		w.systemSSH = "GSSAPIDelegateCredentials"
	}}})
}

func token(w *world) {
	key := sshuretest.NewKey(w.T, sshuretest.RSA)
	der, err := x509.MarshalPKCS8PrivateKey(key.Private)
	if err != nil {
		w.Fatal(err)
	}
	module := filepath.Join(sshuretest.Tools(), "debian/usr/lib/softhsm/libsofthsm2.so")
	w.Home.Setenv("SOFTHSM2_CONF", w.WriteFile("softhsm.conf", "directories.tokendir = "+filepath.Dir(w.WriteFile("tokens/.keep", ""))+"\n"))
	w.run("softhsm2-util", "--module", module, "--init-token", "--free", "--label", "t", "--pin", "1234", "--so-pin", "1234")
	w.run("softhsm2-util", "--module", module, "--token", "t", "--pin", "1234", "--label", "k", "--id", "01",
		"--import", w.WriteFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))))
	w.askpass("1234")
	w.Add("h", w.host(key), noKey, "PKCS11Provider "+module)
	w.systemSSH = "PKCS11Provider"
}

func kerberos(w *world) {
	config := fmt.Sprintf(`[libdefaults]
default_realm = TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
[realms]
TEST = {
 kdc = 127.0.0.1:%[1]d
 kdc_listen = 127.0.0.1:%[1]d
 kdc_tcp_listen = 127.0.0.1:%[1]d
 database_name = /root/principal
 key_stash_file = /root/stash
}
`, sshuretest.FreePort(w.T))
	host := w.start(sshuretest.Config{Accounts: []sshuretest.Account{{Name: "alice"}}, Lines: []string{"GSSAPIAuthentication yes", "GSSAPIStrictAcceptorCheck no"}})
	host.WriteFile("/etc/krb5.conf", config, 0o644)
	host.Run(`kdb5_util create -s -P master
		kadmin.local addprinc -randkey host/localhost && kadmin.local ktadd host/localhost
		kadmin.local addprinc -randkey alice && kadmin.local ktadd -k "$1" alice`, w.path("keytab"))
	sshuretest.Background(w.T, host.Command("krb5kdc", "-n"))

	w.Home.Setenv("KRB5_CONFIG", w.WriteFile("krb5.conf", config))
	w.Home.Setenv("KRB5CCNAME", w.path("ticket"))
	sshuretest.Eventually(w.T, "the KDC gives a ticket", func() bool {
		return sshuretest.Run(w.T, w.Command("kinit", "-k", "-t", w.path("keytab"), "alice")).Code == 0
	})
	// ssh tries GSSAPI before these can use up MaxAuthTries.
	w.agent(w.keys(7)...)
	w.Add("h", host, noKey, "HostName localhost", fmt.Sprintf("HostKeyAlias [127.0.0.1]:%d", host.Port), "GSSAPIAuthentication yes")
	w.systemSSH = "GSSAPI"
}
