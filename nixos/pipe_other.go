//go:build !linux

package nixos

import "os"

func widen(*os.File) {}
