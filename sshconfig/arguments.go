package sshconfig

// This file reads the arguments that have a form of their own.

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func compression(arg string) (string, error) {
	if word := strings.ToLower(arg); word == "yes" || word == "no" {
		return word, nil
	}
	return "", fmt.Errorf("%q is not one of yes, no", arg)
}

// lowerCaseFlag reads yes or no for the keywords where ssh minds their case.
func lowerCaseFlag(arg string) (string, bool) {
	word := yesOrNo(arg)
	return word, (word == "yes" || word == "no") && arg == lower(arg)
}

func controlPersist(arg string) (string, error) {
	if word, ok := lowerCaseFlag(arg); ok {
		return word, nil
	}
	limit, err := seconds(arg)
	if limit == "0" {
		return "yes", nil
	}
	return limit, err
}

func keystrokeTiming(arg string) (string, error) {
	if word, ok := lowerCaseFlag(arg); ok {
		return word, nil
	}
	interval, ok := strings.CutPrefix(arg, "interval:")
	if !ok {
		return "", fmt.Errorf("%q is not one of yes, no, interval:MILLISECONDS", arg)
	}
	n, err := number(interval, 1, 1000)
	if n == 20 {
		return "yes", nil
	}
	return strconv.Itoa(n), err
}

// addKeys gives yes, no, ask or confirm, a lifetime in seconds, or confirm and a lifetime.
func addKeys(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	mode := yesOrNo(args[0])
	if len(args) == 1 && slices.Contains([]string{"yes", "no", "ask", "confirm"}, mode) {
		return []string{mode}, nil
	}
	if len(args) == 2 && mode != "confirm" {
		return nil, errExtra
	}
	life, err := seconds(args[len(args)-1])
	switch {
	case mode == "confirm" && life == "0":
		return []string{mode}, nil
	case mode == "confirm":
		return []string{mode, life}, err
	case life == "0":
		return []string{"yes"}, nil
	}
	return []string{life}, err
}

var variableName = regexp.MustCompile(`^\$(\w+$|\{)`)

func agentPath(arg string) (string, error) {
	if arg[0] == '$' && !variableName.MatchString(arg) {
		return "", fmt.Errorf("%q is not the name of a variable", arg)
	}
	_, err := expander{variables: true}.expand(arg)
	return arg, err
}

// forwardAgent gives yes or no, then the socket if one is named.
func forwardAgent(args []string) ([]string, error) {
	if err := atMost(1, args); err != nil {
		return nil, err
	}
	if word := yesOrNo(args[0]); word == "yes" || word == "no" {
		return []string{word, ""}, nil
	}
	path, err := agentPath(args[0])
	return []string{"yes", path}, err
}

// rekeyLimit gives bytes, then seconds if they are named.
func rekeyLimit(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	values := []string{"0", ""}
	if args[0] != "default" {
		digits := strings.TrimRight(args[0], "bkmgtpeBKMGTPE")
		unit := strings.ToLower(args[0][len(digits):])
		n, err := strconv.ParseFloat(digits, 64)
		n = math.Ldexp(n, 10*strings.Index("bkmgtpe", unit))
		if err != nil || len(unit) > 1 || n != 0 && !(n >= 16 && n < math.MaxInt64) {
			return nil, fmt.Errorf("%q is not a size of 16 bytes or more, such as 512M", args[0])
		}
		values[0] = strconv.FormatInt(int64(n), 10)
	}
	var err error
	if len(args) == 2 && args[1] != "none" {
		values[1], err = seconds(args[1])
	}
	return values, err
}

// escapeChar gives "none" or the character itself.
func escapeChar(arg string) (string, error) {
	switch {
	case arg == "none" || len(arg) == 1:
		return arg, nil
	case len(arg) == 2 && arg[0] == '^' && arg[1] >= '@' && arg[1] < 0x80:
		return string(rune(arg[1] & 31)), nil
	}
	return "", fmt.Errorf("%q is not one character, ^ and a letter, or none", arg)
}

func fileMask(arg string) (string, error) {
	mask, err := strconv.ParseUint(arg[:len(arg)-len(strings.TrimLeft(arg, "01234567"))], 8, 9)
	if err != nil {
		return "", fmt.Errorf("%q is not an octal mask such as 0177", arg)
	}
	return fmt.Sprintf("0%o", mask), nil
}

func tunnelDevice(arg string) (string, error) {
	local, remote, both := strings.Cut(arg, ":")
	if !both {
		remote = "any"
	}
	ends := []string{local, remote}
	for i, end := range ends {
		var err error
		if ends[i] = strings.ToLower(end); ends[i] != "any" {
			if ends[i], err = count(end); err != nil {
				return "", err
			}
		}
	}
	return strings.Join(ends, ":"), nil
}

var classNames = map[int]string{
	0x28: "af11", 0x30: "af12", 0x38: "af13", 0x48: "af21", 0x50: "af22", 0x58: "af23",
	0x68: "af31", 0x70: "af32", 0x78: "af33", 0x88: "af41", 0x90: "af42", 0x98: "af43",
	0x00: "cs0", 0x20: "cs1", 0x40: "cs2", 0x60: "cs3", 0x80: "cs4", 0xa0: "cs5", 0xc0: "cs6", 0xe0: "cs7",
	0xb8: "ef", 0x04: "le", 0x2c: "va",
}

func serviceClass(arg string) (string, error) {
	arg = strings.ToLower(arg)
	if slices.Contains([]string{"none", "lowdelay", "throughput", "reliability"}, arg) {
		return "none", nil
	}
	n, err := number(arg, 0, 255)
	for value, name := range classNames {
		if name == arg || err == nil && value == n {
			return name, nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("%q is not a class such as af21, or a number up to 255", arg)
	}
	return fmt.Sprintf("0x%02x", n), nil
}

// serviceClasses gives the interactive class, then the bulk one.
func serviceClasses(args []string) ([]string, error) {
	if err := atMost(2, args); err != nil {
		return nil, err
	}
	return several(serviceClass)([]string{args[0], args[len(args)-1]})
}

func versionAddendum(line string) (string, error) {
	if strings.Contains(line, "\r") {
		return "", errors.New("a carriage return is not allowed")
	}
	return line, nil
}

// logVerbose keeps only the first pattern, as ssh does.
func logVerbose(args []string) ([]string, error) {
	values, err := several(anyText, "none")(args)
	return values[:min(1, len(values))], err
}

func variablePattern(arg string) (string, error) {
	if strings.Contains(arg, "=") {
		return "", fmt.Errorf("%q is not the name of a variable (SetEnv takes NAME=VALUE)", arg)
	}
	return arg, nil
}

func assignments(args []string) ([]string, error) {
	var values []string
	seen := map[string]bool{}
	for _, arg := range args {
		name, _, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fmt.Errorf("%q is not NAME=VALUE", arg)
		}
		if !seen[name] {
			seen[name], values = true, append(values, arg)
		}
	}
	return values, nil
}

var domainName = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)*\.?$`)

func domain(arg string) (string, error) {
	if !domainName.MatchString(arg) {
		return "", fmt.Errorf("%q is not a domain name", arg)
	}
	return strings.TrimSuffix(strings.ToLower(arg), "."), nil
}

func cnameRule(arg string) (string, error) {
	if arg == "*" {
		return "*:*", nil
	}
	if _, to, _ := strings.Cut(arg, ":"); to == "" {
		return "", fmt.Errorf("%q is not SOURCES:TARGETS", arg)
	}
	return lower(arg), nil
}

func channelTimeout(arg string) (string, error) {
	kind, limit, _ := strings.Cut(arg, "=")
	if _, err := seconds(limit); err != nil || kind == "" {
		return "", fmt.Errorf("%q is not TYPE=TIME", arg)
	}
	return arg, nil
}

func hostAndPort(arg string) (string, error) {
	_, port, err := net.SplitHostPort(arg)
	if err == nil && port != "*" {
		_, err = parsePort(port, 1)
	}
	return arg, err
}
