package rke

import (
	"slices"
	"testing"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/inventory"
)

func TestS3SettingsBecomeTheToolsVariables(t *testing.T) {
	inv, err := inventory.Load("testdata/cluster.yml")
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := Open(&sshure.Client{}, inv, sshure.Hosts("master"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"S3_BACKUP=true", "S3_ENDPOINT=s3.example", "S3_BUCKET_NAME=etcd", "S3_ACCESS_KEY=a2V5", "S3_SECRET_KEY=c2VjcmV0"}
	if got := cluster.config.Services.Etcd.Backup.S3.env(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrefixPath(t *testing.T) {
	for _, c := range [][3]string{
		{"", "Debian GNU/Linux 12", "/"},
		{"/", "Flatcar Container Linux by Kinvolk", "/opt/rke"},
		{"/srv", "Fedora CoreOS 38", "/srv"},
	} {
		if got := prefixPath(c[0], c[1]); got != c[2] {
			t.Errorf("%q on %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
