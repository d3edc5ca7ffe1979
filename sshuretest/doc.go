// Package sshuretest provides SSH hosts for tests, and everything that a client
// needs to log in to them.
//
// A test starts a host, gives it a name in a client's [Home], and points the
// code under test at that home's ssh_config:
//
//	host := sshuretest.NewSSHD(t, sshuretest.Config{})
//	home := sshuretest.NewHome(t)
//	home.Add("web", host)
//	client := sshure.Client{ConfigFile: home.Config}
//
// [NewSSHD] runs a real server. As root on Linux it gets a file system and
// accounts of its own; the [System] server needs no root and lets the current
// user in. [NewServer] runs in the test's process and needs nothing installed.
// [NewKey], [NewCA] and [NewAgent] make credentials, [NewRelay] breaks links,
// and [Home.SSH] asks OpenSSH's client for a second opinion.
//
// Servers listen on loopback only. Everything ends with its test, or with the
// test binary if that is killed. Functions fail the test instead of returning
// errors, and never skip it.
package sshuretest
