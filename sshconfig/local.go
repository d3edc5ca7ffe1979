package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// local describes this machine and account, for tokens and Match.
type local struct {
	user, uid, home, host string
	includeHome           string        // ~ in Include, for which ssh goes by $HOME
	system                string        // the folder of ssh_config
	dns                   *net.Resolver // nil: the default one
}

// thisMachine takes / for a missing home, or .ssh/config would be the working folder's.
func thisMachine() *local {
	l := &local{user: cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME")), uid: strconv.Itoa(os.Getuid()), home: cmp.Or(Home(), "/"), system: systemDir()}
	if account, err := user.Current(); err == nil {
		// Windows puts the domain first.
		l.user = account.Username[strings.LastIndexByte(account.Username, '\\')+1:]
	}
	l.includeHome, _ = os.UserHomeDir()
	l.includeHome = cmp.Or(l.includeHome, l.home)
	l.host, _ = os.Hostname() // Without a name, %l is empty.
	return l
}

// Home returns the account's home folder from the user database, where ssh
// looks for .ssh. It is $HOME only if the account has no entry, or has no .ssh
// while $HOME has one.
func Home() string {
	home, _ := os.UserHomeDir() // It may well be unset.
	account, err := user.Current()
	if err != nil || account.HomeDir == "" || home != "" && !hasSSHFolder(account.HomeDir) && hasSSHFolder(home) {
		return home
	}
	return account.HomeDir
}

func hasSSHFolder(home string) bool {
	_, err := os.Stat(filepath.Join(home, ".ssh"))
	return err == nil
}

// systemDir holds the files that apply to every user.
func systemDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`), "ssh")
	}
	return "/etc/ssh"
}

// device gives /dev/null its meaning on Windows too, as ssh does there.
func device(path string) string {
	if path == "/dev/null" {
		return os.DevNull
	}
	return path
}

// cutHome splits a path into the folder that a leading ~ or ~user stands for, and the rest.
func cutHome(path, own string) (home, rest string, err error) {
	if !strings.HasPrefix(path, "~") {
		return "", path, nil
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(path[1:]), "/")
	if home = own; name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return "", "", fmt.Errorf("no local user %q", name)
		}
		home = account.HomeDir
	}
	return strings.TrimSuffix(home, "/") + "/", strings.TrimLeft(rest, "/"), nil
}

// ShellCommand prepares a command from a configuration to run as ssh runs it,
// under the user's shell. SSHURE_PASSWORD is left out of its environment.
func ShellCommand(ctx context.Context, command string) *exec.Cmd {
	cmd := shellCommand(ctx, command)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SSHURE_PASSWORD=") })
	return cmd
}
