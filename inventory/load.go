package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/sshure/sshure/internal/textfile"
	"github.com/sshure/sshure/sshconfig"
)

const (
	maxFileSize = 64 << 20
	// maxMemberships bounds the groups of all hosts together.
	maxMemberships = 10_000_000
)

// Load reads inventory files, or every file in a folder, and merges their hosts
// by name: what a later file sets wins.
//
// The variables that password_env names are taken out of the process's
// environment, so that no child process inherits them.
func Load(paths ...string) (*Inventory, error) {
	l := &loader{inv: &Inventory{}}
	for _, path := range paths {
		files, dir, err := filesOf(path)
		if err != nil {
			return nil, err
		}
		l.source = path
		for _, file := range withoutPasswordFiles(files) {
			if err := readText(file, func(text string) error { return l.read(file, dir, text) }); err != nil {
				return nil, err
			}
		}
	}
	if err := l.finishAnsible(); err != nil {
		return nil, err
	}
	if len(paths) > 0 && len(l.inv.entries) == 0 {
		return nil, errorAt(sshconfig.Origin{File: paths[0], Line: 1}, "the inventory lists no hosts")
	}
	return l.inv, nil
}

// A loader holds what the files of one Load share.
type loader struct {
	inv    *Inventory
	ranges ranges
	source string // the path that is being read
	// ansible gathers a run of Ansible files, since one file's group variables
	// apply to another's hosts.
	ansible *ansible
}

// checkSize refuses an inventory that is too large, or would be with more hosts.
func (l *loader) checkSize(at sshconfig.Origin, more int) error {
	switch {
	case len(l.inv.entries)+more > maxHosts:
		return errorAt(at, "the inventory has more than the limit of a million (%d) hosts", maxHosts)
	case len(l.inv.groups) > maxHosts, l.ansible != nil && len(l.ansible.groups) > maxHosts:
		return errorAt(at, "the inventory has more than the limit of a million (%d) groups", maxHosts)
	case l.inv.memberships > maxMemberships:
		return errorAt(at, "the groups have more than the limit of %d members in all", maxMemberships)
	}
	return nil
}

// notInventory matches what Ansible passes over in an inventory folder.
var notInventory = regexp.MustCompile(`^\.|^(group_vars|host_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$`)

// filesOf returns the files that path stands for, and the folder in which
// their group_vars and host_vars would be.
func filesOf(path string) (files []string, dir string, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, filepath.Dir(path), err
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return nil, "", err
	}
	for _, child := range children {
		if notInventory.MatchString(child.Name()) {
			continue
		}
		below, _, err := filesOf(filepath.Join(path, child.Name()))
		if err != nil {
			return nil, "", err
		}
		files = append(files, below...)
	}
	return files, path, nil
}

var (
	// yamlStart matches the first line of a YAML or JSON document, and no HOST.
	yamlStart = regexp.MustCompile(`^(---|%YAML|\{|- |("[^"]*"|'[^']*'|[^\s=:\[]+)\s*:(\s|$))`)
	// A k0sctl file need not be YAML until its variables are substituted.
	k0sctlMark = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?k0sctl\.`)
)

// readText gives the text of a file to parse. To a fault it adds what an editor
// does not show of that line or the one before, where YAML's faults often begin.
func readText(path string, parse func(text string) error) error {
	data, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return err
	}
	text := string(data)
	err = parse(text)
	fault, ok := errors.AsType[*sshconfig.Error](err)
	if !ok || fault.Origin.File != path {
		return err
	}
	number := 0
	for line := range strings.Lines(text) {
		switch number++; {
		case number < fault.Origin.Line-1 || number > fault.Origin.Line:
		case strings.Contains(line, "\u00a0"):
			return errorAt(fault.Origin, "%s; line %d has a no-break space", fault.Reason, number)
		case strings.HasPrefix(fault.Reason, badYAML) && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return errorAt(fault.Origin, "%s; line %d is indented with a tab", fault.Reason, number)
		}
	}
	return err
}

// read recognises the format of a file and adds its hosts. The Ansible files
// that came before are merged first, unless this is one more.
func (l *loader) read(path, dir, text string) error {
	first := ""
	start := sshconfig.Origin{File: path, Line: 1}
	for start, first = range lines(path, text) {
		break
	}
	switch {
	case strings.HasPrefix(first, "#!"):
		return errorAt(start, "this is a program, and sshure runs none: give it the output of ansible-inventory --list")
	case strings.HasPrefix(first, vaultMark):
		return vaultError(start, l.source)
	case !yamlStart.MatchString(first):
		if isINI(text, dir) {
			return l.startAnsible(dir).readINI(path, text)
		}
		return cmp.Or(l.finishAnsible(), l.readList(path, text))
	case strings.Contains(text, "k0sctl.") && k0sctlMark.MatchString(text):
		return cmp.Or(l.finishAnsible(), l.readK0sctl(path, text))
	}
	root, err := parseOne(path, text)
	if err != nil {
		return err
	}
	switch {
	case root.get("nodes").isList() && !isAnsibleGroup(root.get("nodes")):
		return cmp.Or(l.finishAnsible(), l.readRKE(root))
	case !root.get("_meta").isNull():
		// This is what Ansible printed, with the variable files already applied.
		return l.startAnsible("").readYAML(root)
	case isOwn(root):
		return cmp.Or(l.finishAnsible(), l.readOwn(root))
	case isAnsible(root):
		return l.startAnsible(dir).readYAML(root)
	}
	return root.errorf(`not an inventory: want "hosts:", RKE's "nodes:", a k0sctl Cluster, or Ansible groups that have "hosts:" or "children:"`)
}

// lines yields the trimmed lines of text that are neither blank nor comments.
func lines(path, text string) iter.Seq2[sshconfig.Origin, string] {
	return func(yield func(sshconfig.Origin, string) bool) {
		at := sshconfig.Origin{File: path}
		for line := range strings.SplitSeq(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n") {
			at.Line++
			line = strings.TrimSpace(line)
			program := at.Line == 1 && strings.HasPrefix(line, "#!/")
			if line == "" || line[0] == '#' && !program || line[0] == ';' {
				continue
			}
			if !yield(at, line) {
				return
			}
		}
	}
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return int(port), nil
}

// localPath expands ~ to $HOME and anchors a relative path in dir, or in the
// working directory if dir is empty.
func localPath(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if strings.HasPrefix(path, "~") || filepath.IsAbs(path) {
		return path
	}
	path = filepath.Join(dir, path)
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
