package hostkey

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"github.com/sshure/sshure/internal/master"
)

var sshVersion = regexp.MustCompile(`OpenSSH_\D*(\d+\.\d+)`)

// takesUnnamed reports whether the user's ssh takes a host certificate without
// principals as valid for every host, as releases before 10.3 do.
func (v *Verifier) takesUnnamed() bool {
	v.unnamed.once.Do(func() {
		program, err := master.Find()
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		out, _ := exec.CommandContext(ctx, program, "-V").CombinedOutput()
		if m := sshVersion.FindSubmatch(out); m != nil {
			var major, minor int
			_, _ = fmt.Sscanf(string(m[1]), "%d.%d", &major, &minor)
			v.unnamed.taken = major < 10 || major == 10 && minor < 3
		}
	})
	return v.unnamed.taken
}
