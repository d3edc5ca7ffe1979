package docs

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sshure/sshure/internal/testbin"
	"github.com/sshure/sshure/sshuretest"
)

var (
	repository = os.DirFS("../..")

	fenced   = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	indented = regexp.MustCompile(`(?m)^    .*`)
	// word matches a word of the shell, and ends before a comment or an operator.
	word = regexp.MustCompile(`(?:'[^'\n]*'|"[^"\n]*"|<\([^)\n]*\)|[^\s'"#|&;<>()` + "`])+")
	// call matches sshure and its arguments where a command can begin.
	call = regexp.MustCompile("(?m)(?:^|[`|&(]|^ *[$] ) *sshure((?: +" + word.String() + ")+)")

	shortFingerprint = regexp.MustCompile(`^SHA256:\w*\.\.\.$`)
	subverb          = regexp.MustCompile(`(?m)^  ([a-z-]+) +\S`)
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "terraform/docs/*.md", "terraform/docs/*/*.md"} {
		paths, _ := fs.Glob(repository, pattern)
		for _, path := range paths {
			text, err := fs.ReadFile(repository, path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	return pages
}

// blocks returns a page's blocks of code in any of the languages.
func blocks(page string, languages ...string) (code []string) {
	for _, match := range fenced.FindAllStringSubmatch(page, -1) {
		if slices.Contains(languages, match[1]) {
			code = append(code, match[2])
		}
	}
	return code
}

// section returns the lines of a help text from a heading to the next blank line.
func section(help, heading string) string {
	_, rest, _ := strings.Cut(help, "\n"+heading+":\n")
	lines, _, _ := strings.Cut(rest, "\n\n")
	return lines
}

// helpExamples returns the examples of a verb, and of those below it, by verb.
func helpExamples(t *testing.T, home *sshuretest.Home, verb string, into map[string]string) map[string]string {
	t.Helper()
	help := sshuretest.Run(t, home.Command(testbin.Path(t), append(strings.Fields(verb), "--help")...)).Stdout
	into[verb] = section(help, "Examples")
	for _, match := range subverb.FindAllStringSubmatch(section(help, "Available Commands"), -1) {
		helpExamples(t, home, strings.TrimSpace(verb+" "+match[1]), into)
	}
	return into
}

func TestEveryCommandLineParses(t *testing.T) {
	t.Parallel()
	home := sshuretest.NewHome(t)
	verbs, code := helpExamples(t, home, "", map[string]string{}), map[string]string{}
	for verb, examples := range verbs {
		code["the help of "+verb] = examples
	}
	for path, page := range manual(t) {
		text := fenced.ReplaceAllString(page, "")
		code[path] = strings.Join(slices.Concat(blocks(page, "sh", "console"), indented.FindAllString(text, -1), span.FindAllString(text, -1)), "\n")
	}
	checked := 0
	for place, text := range code {
		for _, match := range call.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			args := word.FindAllString(match[1], -1)
			for i, arg := range args {
				args[i] = shortFingerprint.ReplaceAllString(strings.Trim(arg, `'"`), "SHA256:"+strings.Repeat("A", 43))
			}
			if args[0] == "VERB" {
				continue
			}
			checked++
			if problem := parse(t, home, verbs, args); problem != "" {
				t.Errorf("%s: sshure%s: %s", place, match[1], problem)
			}
		}
	}
	if checked < 100 {
		t.Errorf("found only %d command lines", checked)
	}
}

// parse has the binary read args without acting on them, and returns what is wrong.
func parse(t *testing.T, home *sshuretest.Home, verbs map[string]string, args []string) string {
	t.Helper()
	verb := ""
	for _, arg := range args {
		_, known := verbs[strings.TrimSpace(verb+" "+arg)]
		if !known {
			break
		}
		verb = strings.TrimSpace(verb + " " + arg)
	}
	rest := args[len(strings.Fields(verb)):]
	for other := range verbs {
		if group := verb == "" || strings.HasPrefix(other, verb+" "); group && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			return "no verb " + rest[0]
		}
	}
	harmless := []string{"--help"}
	if verb == "ssh" && len(rest) > 0 {
		// A sentence may give flags and no host.
		harmless, rest = []string{"-G", "-F", home.Config}, append(rest, "host")
	}
	result := sshuretest.Run(t, home.Command(testbin.Path(t), slices.Concat(strings.Fields(verb), harmless, rest)...))
	// A sentence may name a flag without its value.
	if result.Code == 0 || strings.Contains(result.Stderr, "flag needs an argument") {
		return ""
	}
	return result.String()
}

func TestEveryInventoryLoads(t *testing.T) {
	t.Parallel()
	home, checked := sshuretest.NewHome(t), 0
	for _, page := range manual(t) {
		for _, block := range blocks(page, "yaml") {
			if strings.Contains("\n"+block, "\nhosts:") {
				checked++
				testbin.OK(t, home, "config", "--inventory", home.WriteFile("hosts.yml", block), "all")
			}
		}
	}
	if checked == 0 {
		t.Error("found no inventory")
	}
}
