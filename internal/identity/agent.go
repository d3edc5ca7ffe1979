package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/pubkey"
	"github.com/sshure/sshure/sshconfig"
)

// agentPatience bounds the wait for an agent's list, so that one that hangs
// leaves time for the other credentials.
const agentPatience = 10 * time.Second

// AgentPath returns the socket that IdentityAgent or SSH_AUTH_SOCK names, or ""
// for none.
func AgentPath(s *sshconfig.Settings) string {
	switch path := s.Get(sshconfig.IdentityAgent); {
	case path == "none":
		return ""
	case path == "" || path == "SSH_AUTH_SOCK":
		return cmp.Or(os.Getenv("SSH_AUTH_SOCK"), defaultAgent)
	case strings.HasPrefix(path, "$"):
		return os.Getenv(path[1:])
	default:
		return path
	}
}

// AgentForwarded reports whether the agent's socket has a name that sshd gives to a
// forwarded one, in a session that sshd started.
func (s *Sources) AgentForwarded() bool {
	return os.Getenv("SSH_CONNECTION") != "" && forwardedSocket.MatchString(AgentPath(s.Settings))
}

var forwardedSocket = regexp.MustCompile(`/ssh-[^/]+/agent\.\d+$|/s\.[^/]+\.sshd\.[^/]+$`)

// A Binding proves to an agent which host a connection leads to, which keys
// added with ssh-add -h depend on (PROTOCOL.agent).
type Binding struct {
	HostKey, SessionID, Signature []byte
	Forwarding                    bool
}

// DialAgent connects to the agent at path and binds the connection, unless b is
// nil. An agent that doesn't know the extension is used without it.
func DialAgent(ctx context.Context, path string, b *Binding) (net.Conn, error) {
	conn, err := dialAgent(ctx, path)
	if err != nil || b == nil {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, err = agentClient(conn).Extension("session-bind@openssh.com", ssh.Marshal(b))
	if err == nil || errors.Is(err, agent.ErrExtensionUnsupported) {
		return conn, nil
	}
	// Some agents hang up on a request that they don't know.
	_ = conn.Close()
	return dialAgent(ctx, path)
}

// agentClient hides Close, which would make x/crypto start a goroutine to
// pipeline requests that we send one at a time.
func agentClient(conn net.Conn) agent.ExtendedAgent {
	return agent.NewClient(struct{ io.ReadWriter }{conn})
}

// agentIdentities lists the agent's keys. Its connection ends with ctx.
func agentIdentities(ctx context.Context, path string, b *Binding) ([]*Identity, error) {
	patience, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	conn, err := DialAgent(patience, path, b)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() }
	context.AfterFunc(ctx, hangUp)
	defer context.AfterFunc(patience, hangUp)()
	client := agentClient(conn)
	keys, err := client.List()
	if err != nil {
		return nil, cmp.Or(patience.Err(), err)
	}
	var ids []*Identity
	for _, listed := range keys {
		key, err := pubkey.Parse(listed.Blob)
		if err != nil {
			key = listed
		}
		sign := func(_ context.Context, data []byte, algorithm string) (*ssh.Signature, error) {
			signature, err := client.SignWithFlags(listed, data, SignatureFlags(algorithm))
			if err != nil {
				return nil, ErrAgentRefused
			}
			return signature, nil
		}
		ids = append(ids, &Identity{Kind: Agent, Name: Describe(key, listed.Comment), Key: key, holders: []holder{sign}})
	}
	return ids, nil
}

// addToAgent serves AddKeysToAgent for a file that has just signed. As in ssh, a
// failure changes nothing about the login.
func (s *Sources) addToAgent(ctx context.Context, file *keyFile) {
	words := strings.Fields(s.Settings.Get(sshconfig.AddKeysToAgent))
	if len(words) == 0 || words[0] == "no" || words[0] == "ask" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	conn, err := dialAgent(ctx, AgentPath(s.Settings))
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// Adding a key again would lift its limits, and a bound connection may not list it.
	client := agentClient(conn)
	listed, err := client.List()
	if err != nil || slices.ContainsFunc(listed, func(key *agent.Key) bool { return pubkey.Same(key, file.signer.PublicKey()) }) {
		return
	}
	lifetime, _ := strconv.ParseUint(words[len(words)-1], 10, 32)
	_ = client.Add(agent.AddedKey{PrivateKey: file.private, Comment: file.path, LifetimeSecs: uint32(lifetime), ConfirmBeforeUse: words[0] == "confirm"})
}

// SignatureFlags returns the flags that ask an agent for algorithm.
func SignatureFlags(algorithm string) agent.SignatureFlags {
	switch algorithm {
	case ssh.KeyAlgoRSASHA256:
		return agent.SignatureFlagRsaSha256
	case ssh.KeyAlgoRSASHA512:
		return agent.SignatureFlagRsaSha512
	}
	return 0
}

// Describe names a key that has no path, such as ED25519-CERT "ops".
func Describe(key ssh.PublicKey, comment string) string {
	kind := strings.TrimPrefix(pubkey.Plain(key).Type(), "sk-")
	kind, _, _ = strings.Cut(strings.TrimPrefix(kind, "ssh-"), "-")
	kind = strings.ToUpper(strings.TrimSuffix(kind, "@openssh.com"))
	if strings.HasPrefix(key.Type(), "sk-") {
		kind += "-SK"
	}
	if cert := pubkey.Certificate(key); cert != nil {
		kind, comment = kind+"-CERT", cmp.Or(cert.KeyId, comment)
	}
	if comment == "" {
		return kind + " " + pubkey.Fingerprint(key)
	}
	return fmt.Sprintf("%s %q", kind, comment)
}
