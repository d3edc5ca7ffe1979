package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/escape"
)

// permissions says why sshd would not use f, or returns nil.
func (v *view) permissions(f *file) *sshure.Diagnosis {
	var doubtful *sshure.Diagnosis
	strict := v.settings.Get("StrictModes") != "no"
	for _, m := range f.chain {
		path := escape.Word(m.path)
		owned, atHome := m.uid == v.account.UID, v.home != "/" && strings.HasPrefix(m.path+"/", v.home+"/")
		// Elsewhere a folder may hold other accounts' keys too.
		chown := "chown root " + path
		if atHome {
			chown = "chown " + escape.Word(v.account.Name) + " " + path
		}
		// sshd opens the file as the account.
		access := m.bits[7:10]
		if owned {
			access = m.bits[1:4]
		} else if slices.Contains(v.groups, m.gid) {
			access = m.bits[4:7]
		}
		closed := m.bits[0] == 'd' && !strings.ContainsAny(access, "xst") || m.bits[0] != 'd' && access[0] != 'r'
		switch {
		case closed && v.account.UID != 0 && !strings.HasSuffix(m.bits, "+"):
			fix := "chmod a+rX " + path
			if atHome {
				fix = chown + " && chmod u+rX " + path
			}
			return found(sshure.BadPermissions, "on the host: "+fix, "%s cannot read %s, which is %s and belongs to uid %d", v.account.Name, m.path, m.bits, m.uid)
		case !strict:
		case !owned && m.uid != 0:
			return found(sshure.BadPermissions, "on the host: "+chown, "%s belongs to uid %d, so sshd ignores %s", m.path, m.uid, f.path)
		case m.bits[5] == 'w' || m.bits[8] == 'w':
			d := found(sshure.BadPermissions, "on the host: chmod go-w "+path, "%s is writable by others (%s), so sshd ignores %s", m.path, m.bits, f.path)
			// Debian's sshd lets a group write if the owner is its only member.
			if m.bits[8] == 'w' || !v.debian || !v.ownGroup || len(v.groups) == 0 || m.gid != v.groups[0] {
				return d
			}
			d.Certain = false
			doubtful = cmp.Or(doubtful, d)
		}
		strict = strict && m.path != v.home
	}
	return doubtful
}
