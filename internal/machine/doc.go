// Package machine starts hosts that reboot, for tests of changes that can lock
// their owner out.
//
// A Machine is a Debian tree with systemd as process 1, in namespaces of its
// own and with a memory-backed disk: it boots in a second or two, and nothing
// in it reaches the computer that runs the tests. A VM runs the same tree in
// QEMU, for what needs a kernel, a boot loader or a disk that loses writes.
// Both need Linux.
package machine
