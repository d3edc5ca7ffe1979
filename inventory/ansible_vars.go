package inventory

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sshure/sshure/sshconfig"
)

const (
	varPriority = "ansible_group_priority"
	// varVault is set, by us, for the hosts that an encrypted file applies to.
	varVault = "encrypted file"
	// varOtherCase stands before the name of a variable that has capitals.
	varOtherCase = "other case "

	vaultMark   = "$ANSIBLE_VAULT"
	vaultAdvice = "this file is encrypted with ansible-vault, and may say where and how to log in: give sshure the output of ansible-inventory --list"
)

// variables holds those of Ansible's variables that can bear on a login.
type variables map[string]variable

type variable struct {
	text     string
	at       sshconfig.Origin
	unusable string // why text is not the value
}

func (vars variables) set(name string, v variable) {
	switch lower := strings.ToLower(name); {
	case !strings.HasPrefix(lower, "ansible_"):
	case name == lower:
		vars[name] = v
	default:
		vars[varOtherCase+lower] = v
	}
}

func templated(text string, at sshconfig.Origin) variable {
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") {
		return variable{at: at, unusable: "is a Jinja template, which sshure does not evaluate"}
	}
	return variable{text: text, at: at}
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
		vars[varVault] = variable{at: sshconfig.Origin{File: path, Line: 1}}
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
