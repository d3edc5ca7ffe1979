// Backup stands in for rke-etcd-backup of the rke-tools image. It takes the same
// flags, has etcdctl save the snapshot, and leaves a zip of the same form.
package main

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"
)

func main() {
	if strings.Join(os.Args[1:3], " ") != "etcd-backup save" {
		log.Fatal("unknown command")
	}
	etcdctl := exec.Command("/usr/local/bin/etcdctl")
	for _, name := range []string{"cacert", "cert", "key", "endpoints"} {
		flag.Func(name, "", func(value string) error {
			etcdctl.Args = append(etcdctl.Args, fmt.Sprintf("--%s=%s", name, value))
			return nil
		})
	}
	name, once, retention := flag.String("name", "", ""), flag.Bool("once", false, ""), flag.Duration("retention", 1, "")
	check(flag.CommandLine.Parse(os.Args[3:]))
	// FAULT comes from extra_env.
	if !*once || *retention == 0 || os.Getenv("FAULT") == "fail" {
		log.Fatal("Backup failed")
	}
	if os.Getenv("FAULT") == "idle" {
		return
	}
	if os.Getenv("FAULT") == "hang" {
		time.Sleep(time.Hour)
	}
	database := "/backup/" + *name
	etcdctl.Args, etcdctl.Stderr = append(etcdctl.Args, "--command-timeout=1m", "--dial-timeout=1m", "snapshot", "save", database), os.Stderr
	check(etcdctl.Run())

	file, err := os.OpenFile(database+".zip", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	check(err)
	archive := zip.NewWriter(file)
	for _, path := range []string{database, "/etc/kubernetes/" + *name + ".rkestate"} {
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		check(err)
		if os.Getenv("FAULT") == "damage" {
			content[0]++
		}
		entry, err := archive.Create(path)
		check(err)
		_, err = entry.Write(content)
		check(errors.Join(err, os.Remove(path)))
	}
	check(errors.Join(archive.Close(), file.Close()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
