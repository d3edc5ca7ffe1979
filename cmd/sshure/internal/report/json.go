package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/sshure/sshure"
	"github.com/sshure/sshure/internal/pubkey"
)

// record holds the fields that every verb shares.
type record struct {
	Host   string        `json:"host"`
	Status sshure.Status `json:"status"`
	Hop    string        `json:"hop,omitempty"`
	Reason
	Attempts []Attempt `json:"attempts,omitzero"`
	Banner   string    `json:"banner,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
}

// A Reason is the JSON form of an error's diagnosis.
type Reason struct {
	Cause    sshure.Cause   `json:"cause,omitempty"`
	Certain  *bool          `json:"certain,omitempty"`
	Possible []sshure.Cause `json:"possible,omitempty"`
	Message  string         `json:"message,omitempty"`
	Fix      string         `json:"fix,omitempty"`
}

// ReasonOf returns the zero Reason for nil.
func ReasonOf(err error) Reason {
	if err == nil {
		return Reason{}
	}
	f := explain(err)
	r := Reason{Cause: f.Cause, Possible: f.Possible, Message: f.Message, Fix: f.Fix}
	if f.Cause != "" {
		r.Certain = &f.Certain
	}
	return r
}

// An Attempt is the JSON form of a credential's outcome.
type Attempt struct {
	Kind        string         `json:"kind"`
	Name        string         `json:"name,omitempty"`
	Origin      string         `json:"origin,omitempty"`
	Type        string         `json:"type,omitempty"`
	Fingerprint string         `json:"fingerprint,omitempty"`
	Outcome     sshure.Outcome `json:"outcome"`
	Detail      string         `json:"detail,omitempty"`
	Archived    bool           `json:"archived,omitempty"`
}

// Attempts returns the JSON form of attempts. It is never nil.
func Attempts(attempts []sshure.Attempt) []Attempt {
	out := make([]Attempt, len(attempts))
	for i, a := range attempts {
		out[i] = Attempt{Kind: a.Kind, Name: a.Name, Origin: a.Origin, Outcome: a.Outcome, Detail: a.Detail, Archived: a.Archived}
		if a.Key != nil {
			out[i].Type, out[i].Fingerprint = a.Key.Type(), pubkey.Fingerprint(a.Key)
		}
	}
	return out
}

func newRecord(host string, err error, warnings []string) record {
	r := record{Host: host, Status: sshure.StatusOf(err), Reason: ReasonOf(err), Warnings: warnings}
	if login, ok := errors.AsType[*sshure.LoginError](err); ok {
		r.Hop, r.Attempts, r.Banner = login.Hop, Attempts(login.Attempts), login.Banner
	}
	return r
}

// writeJSON writes r as one line. [Screen.Err] reports a failure.
func writeJSON[T any](s *Screen, r sshure.Result[T], hasValue bool, view View[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared, err := marshal(newRecord(r.Host.Name, r.Err, r.Warnings))
	var own []byte
	if hasValue && err == nil {
		own, err = ownMembers(r.Value, shared)
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriter(heldStream{s.Stdout})
	_, _ = w.Write(slices.Concat(bytes.TrimSuffix(shared, []byte("}")), own))
	if hasValue && view.Members != nil {
		err = cmp.Or(err, view.Members(w, r.Value))
	}
	_, _ = w.WriteString("}\n")
	err = cmp.Or(err, w.Flush())
	s.Stdout.err = cmp.Or(s.Stdout.err, err)
}

// ownMembers returns the members of value that the object shared lacks, each led
// by a comma.
func ownMembers[T any](value T, shared []byte) (members []byte, err error) {
	own, err := marshal(value)
	if err != nil {
		return nil, err
	}
	var fields, taken map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(own, &fields), json.Unmarshal(shared, &taken)); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if taken[name] == nil {
			members = fmt.Appendf(members, ",%q:%s", name, fields[name])
		}
	}
	return members, nil
}

func marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return spellControls(bytes.TrimSpace(out.Bytes())), err
}

// spellControls escapes what JSON allows in a string, but a terminal acts on.
func spellControls(text []byte) []byte {
	var out []byte
	for {
		at := bytes.IndexFunc(text, func(r rune) bool { return r > '~' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
		if at < 0 {
			return append(out, text...)
		}
		r, size := utf8.DecodeRune(text[at:])
		out, text = fmt.Appendf(append(out, text[:at]...), `\u%04x`, r), text[at+size:]
	}
}

// A heldStream writes to a stream whose screen is already locked.
type heldStream struct{ stream *Stream }

func (h heldStream) Write(p []byte) (int, error) { return h.stream.write(p) }
