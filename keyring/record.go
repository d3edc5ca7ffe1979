package keyring

import (
	"crypto/sha256"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Ref names one user at one host.
type Ref struct {
	Name string // as typed

	// These are as flags, inventory and ssh_config resolve them, before any
	// saved route. Together they identify the record.
	User, HostName string
	Port           int
	Via            string // the jump hosts or the proxy command
}

var notPortable = regexp.MustCompile(`[^a-z0-9.-]+`)

// id is the record's name in the store: readable, and unique by its hash.
func (ref Ref) id() string {
	host := strings.ToLower(ref.HostName)
	label := notPortable.ReplaceAllString(strings.ToLower(ref.User)+"_"+host, "_")
	return fmt.Sprintf("%.60s_%s", strings.TrimLeft(label, ".-"), digest(ref.User, host, strconv.Itoa(ref.Port), ref.Via))
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

// A Record is what is known about one user at one host.
type Record struct {
	// These identify the record, as in [Ref], and must not be changed.
	User     string `json:"user"`
	HostName string `json:"hostname"`
	Port     int    `json:"port"`
	Via      string `json:"via,omitempty"`

	Names     []Name      `json:"names,omitempty"`
	Rescue    []PublicKey `json:"rescue,omitempty"` // installed keys whose private half is kept elsewhere
	Keys      []Key       `json:"keys,omitempty"`   // oldest first
	Bootstrap *Bootstrap  `json:"bootstrap,omitempty"`
	Routes    []Route     `json:"routes,omitempty"` // likeliest first; plain ssh gets the first
	Claim     *Claim      `json:"claim,omitempty"`
	Guard     *Guard      `json:"guard,omitempty"`
	Updated   time.Time   `json:"updated"`
	// TwoKeys is set if the server wants a further key beside ours.
	TwoKeys bool `json:"two_keys,omitempty"`

	revision string
}

// A Name is a way to ask for a record's host, with what the user's own
// ssh_config makes of it. The generated ssh_config stands above that file and
// cannot see what it will say.
type Name struct {
	Typed string `json:"typed"` // Ref.Name

	// User and Port are what ssh picks when it is given the host part alone.
	User string `json:"user"`
	Port int    `json:"port"`
	// OwnKeys is set if the config has an IdentityFile for it. Otherwise ssh's
	// default keys apply.
	OwnKeys bool `json:"own_keys,omitempty"`
	// Supplied is set if the config does not know the name, because it comes
	// from an inventory or an import. The record then supplies its address,
	// user and port, and the two settings below.
	Supplied     bool   `json:"supplied,omitempty"`
	ProxyJump    string `json:"proxy_jump,omitempty"`
	HostKeyAlias string `json:"host_key_alias,omitempty"`
	// Config is the ssh_config that all this is about, unless it is the default.
	Config string `json:"config,omitempty"`
	// Left counts the times that the name has come to lead elsewhere. After one,
	// plain ssh gets only the record's keys for it. After two it gets nothing, or
	// they would use up MaxAuthTries.
	Left int `json:"left,omitempty"`
}

// A Route changes where a login goes. Zero fields change nothing.
type Route struct {
	HostName     string `json:"hostname,omitempty"`
	User         string `json:"user,omitempty"`
	HostKeyAlias string `json:"host_key_alias,omitempty"`
	Port         int    `json:"port,omitempty"`
	ProxyJump    string `json:"proxy_jump,omitempty"`
}

// Bootstrap is the credential that let the first adoption in.
type Bootstrap struct {
	Kind   string    `json:"kind"`            // "file", "agent", "password"...
	Public PublicKey `json:"public,omitzero"` // the key or certificate, if it was one
	Path   string    `json:"path,omitempty"`  // its file, if it has one
	State  KeyState  `json:"state"`           // Current, or Retiring on its way to Archived
}

// A Guard is a guarded change whose verdict the controller has yet to learn.
type Guard struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Dir     string    `json:"dir,omitempty"`  // where the host keeps it
	Sudo    bool      `json:"sudo,omitempty"` // whether it was armed through sudo
	Route   Route     `json:"route,omitzero"` // where the host is if the change stays
}

// String returns user@host, with the port unless it is 22.
func (r *Record) String() string {
	if r.Port == 22 {
		return r.User + "@" + r.HostName
	}
	return r.User + "@" + net.JoinHostPort(r.HostName, strconv.Itoa(r.Port))
}

// Ref returns a reference to r, under the name it was first given.
func (r *Record) Ref() Ref {
	ref := r.ref()
	ref.Name = r.String()
	if len(r.Names) > 0 {
		ref.Name = r.Names[0].Typed
	}
	return ref
}

func (r *Record) ref() Ref {
	return Ref{User: r.User, HostName: r.HostName, Port: r.Port, Via: r.Via}
}

// AddName records name, in place of what was known about the same spelling.
func (r *Record) AddName(name Name) {
	if known := r.Name(name.Typed); known != nil {
		*known = name
		return
	}
	r.Names = append(r.Names, name)
}

// Name returns r's entry for a spelling, or nil.
func (r *Record) Name(typed string) *Name {
	if i := slices.IndexFunc(r.Names, func(n Name) bool { return n.Typed == typed }); i >= 0 {
		return &r.Names[i]
	}
	return nil
}

// AddKey adds key, unless r has it already.
func (r *Record) AddKey(key Key) {
	if r.Key(key.Public) == nil {
		r.Keys = append(r.Keys, key)
	}
}

// Key returns r's entry for a public key, or nil.
func (r *Record) Key(public PublicKey) *Key {
	if i := slices.IndexFunc(r.Keys, func(k Key) bool { return k.Public == public }); i >= 0 {
		return &r.Keys[i]
	}
	return nil
}

// In returns the keys in each of the states in turn, the newest first.
func (r *Record) In(states ...KeyState) []Key {
	var keys []Key
	for _, state := range states {
		for _, key := range slices.Backward(r.Keys) {
			if key.State == state {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// Live returns the keys that are not archived, the likeliest to work first.
func (r *Record) Live() []Key { return r.In(Current, Pending, Retiring, Imported) }

// Forget archives r's keys and drops everything that steers a login. The keys
// are still offered, last. If a claim is in force, it returns a [*BusyError].
func (r *Record) Forget() error {
	if r.Claim.Held() {
		return &BusyError{*r.Claim}
	}
	for i := range r.Keys {
		r.Keys[i].State = Archived
	}
	for i := range r.Names {
		r.Names[i].Supplied = false
	}
	r.Bootstrap, r.Routes, r.Claim, r.Guard = nil, nil, nil, nil
	return nil
}
