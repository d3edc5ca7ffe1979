package inventory

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sshure/sshure/internal/escape"
	"github.com/sshure/sshure/sshconfig"
)

const (
	varPriority = "ansible_group_priority"
	// varVault is set, by us, for the hosts that an encrypted file applies to.
	varVault = "encrypted file"
	// varOtherCase stands before the name of a variable that has capitals.
	varOtherCase = "other case "

	vaultMark = "$ANSIBLE_VAULT"
	// maxReferences ends a circle of variables that stand for each other.
	maxReferences = 16
)

// vaultError is for an encrypted file of the inventories at paths. Its fix is a
// pipe, since Ansible cannot prompt from within a shell's <(...).
func vaultError(at sshconfig.Origin, paths ...string) error {
	var flags string
	for _, path := range paths {
		flags += " -i " + escape.Word(path)
	}
	return errorAt(at, "this file is encrypted with ansible-vault, and may say where and how to log in; "+
		"use --inventory /dev/stdin, and put this in front of sshure: ansible-inventory%s --list --ask-vault-pass |", flags)
}

// variables are Ansible's, by name.
type variables map[string]*variable

type variable struct {
	text     string
	at       sshconfig.Origin
	unusable string // why text is not the value
}

func (vars variables) set(name string, v variable) {
	vars[name] = &v
	if lower := strings.ToLower(name); lower != name {
		vars[varOtherCase+lower] = &v
	}
}

const isTemplate = "is a Jinja template, which sshure does not evaluate"

func templated(text string, at sshconfig.Origin) variable {
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return variable{text, at, isTemplate}
	}
	return variable{text: text, at: at}
}

// reference matches a template that is only another variable's name, which is how
// Ansible advises to use a vault.
var reference = regexp.MustCompile(`^\{\{\s*([A-Za-z_]\w*)\s*\}\}$`)

// first returns the first of names that is set. Where Ansible has two names for
// a setting, the more specific one wins at any level.
func (vars variables) first(names ...string) (variable, error) {
	for _, name := range names {
		v := vars[name]
		for i := 0; i < maxReferences && v != nil && v.unusable == isTemplate; i++ {
			if m := reference.FindStringSubmatch(v.text); m != nil {
				v = cmp.Or(vars[m[1]], v)
			}
		}
		switch {
		case v == nil:
		case v.unusable != "":
			return variable{at: v.at, unusable: v.unusable}, errorAt(v.at, "%s %s", name, v.unusable)
		case v.text != "":
			return *v, nil
		}
	}
	return variable{}, nil
}

// varsDirs is the group_vars or the host_vars folders of a run of inventories.
type varsDirs []varsDir

type varsDir struct {
	path string
	read map[string]variables
}

func openVarsDirs(parents []string, name string) (dirs varsDirs) {
	for _, parent := range parents {
		if path := filepath.Join(parent, name); exists(path) {
			dirs = append(dirs, varsDir{path, map[string]variables{}})
		}
	}
	return dirs
}

var varsExtensions = []string{"", ".yml", ".yaml", ".json"}

// apply lays the files of the named groups or hosts over vars.
func (dirs varsDirs) apply(vars variables, names ...string) error {
	for _, dir := range dirs {
		for _, name := range names {
			if dir.read[name] == nil && filepath.IsLocal(name) {
				dir.read[name] = variables{}
				// Only the first of these that exists counts.
				base := filepath.Join(dir.path, name)
				if i := slices.IndexFunc(varsExtensions, func(ext string) bool { return exists(base + ext) }); i >= 0 {
					if err := dir.read[name].readPath(base + varsExtensions[i]); err != nil {
						return err
					}
				}
			}
			maps.Copy(vars, dir.read[name])
		}
	}
	return nil
}

// readPath lays a file, or the files below a folder in order of name, over vars.
func (vars variables) readPath(path string) error {
	if !isDir(path) {
		return readText(path, func(text string) error { return vars.read(path, text) })
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, child := range children {
		name := child.Name()
		below, ext := filepath.Join(path, name), filepath.Ext(name)
		if name[0] == '.' || strings.HasSuffix(name, "~") || !slices.Contains(varsExtensions, ext) || ext != "" && isDir(below) {
			continue
		}
		if err := vars.readPath(below); err != nil {
			return err
		}
	}
	return nil
}

func (vars variables) read(path, text string) error {
	if strings.HasPrefix(text, vaultMark) {
		vars[varVault] = &variable{at: sshconfig.Origin{File: path, Line: 1}}
		return nil
	}
	root, err := parseOne(path, text)
	r := reader{err}
	maps.Copy(vars, readVariables(&r, root, "a file of variables"))
	return r.err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
