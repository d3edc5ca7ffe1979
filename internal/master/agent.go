package master

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sshure/sshure/internal/identity"
	"github.com/sshure/sshure/internal/pubkey"
)

// The messages of the agent protocol that a front does not just pass on.
const (
	agentFailure    = 5
	agentList       = 11
	maxAgentMessage = 256 << 10
)

type listReply struct {
	Count uint32 `sshtype:"12"`
	Keys  []byte `ssh:"rest"`
}

type signRequest struct {
	Key   []byte `sshtype:"13"`
	Data  []byte
	Flags uint32
}

type signReply struct {
	Signature []byte `sshtype:"14"`
}

// A front lists our keys before those of the user's agent, for one connection.
// x/crypto's agent server would write each refusal to our standard error.
type front struct {
	keys []*identity.Identity
	// unasked are the probes for which ssh has yet to ask a signature.
	unasked []ssh.PublicKey
	theirs  net.Conn
}

func serveAgent(ctx context.Context, path string, config Config) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			f := &front{keys: config.Keys, unasked: slices.Clone(config.Probe)}
			if theirs, err := identity.DialAgent(ctx, config.Agent, nil); err == nil {
				context.AfterFunc(ctx, func() { _ = theirs.Close() })
				f.theirs = theirs
			}
			go func() {
				for request := receive(conn); request != nil; request = receive(conn) {
					send(conn, f.answer(ctx, request))
				}
			}()
		}
	}()
	return nil
}

func (f *front) answer(ctx context.Context, request []byte) []byte {
	if request[0] == agentList {
		return f.list()
	}
	var asked signRequest
	if ssh.Unmarshal(request, &asked) != nil {
		return f.pass(request)
	}
	is := func(key ssh.PublicKey) bool { return bytes.Equal(key.Marshal(), asked.Key) }
	if i := slices.IndexFunc(f.unasked, is); i >= 0 {
		f.unasked = slices.Delete(f.unasked, i, i+1)
		return []byte{agentFailure}
	}
	i := slices.IndexFunc(f.keys, func(id *identity.Identity) bool { return id.Held() && is(id.Key) })
	if i < 0 {
		return f.pass(request)
	}
	algorithm := pubkey.Plain(f.keys[i].Key).Type()
	for _, name := range []string{ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSASHA512} {
		if agent.SignatureFlags(asked.Flags) == identity.SignatureFlags(name) {
			algorithm = name
		}
	}
	signature, err := f.keys[i].Sign(ctx, asked.Data, algorithm)
	if err != nil {
		return []byte{agentFailure}
	}
	return ssh.Marshal(signReply{ssh.Marshal(signature)})
}

// list has the probes too, since ssh offers an agent's keys before files.
func (f *front) list() []byte {
	var ours, theirs listReply
	add := func(key ssh.PublicKey, comment string) {
		ours.Count++
		ours.Keys = append(ours.Keys, ssh.Marshal(struct{ Key, Comment string }{string(key.Marshal()), comment})...)
	}
	for _, key := range f.unasked {
		add(key, "")
	}
	for _, id := range f.keys {
		if id.Held() {
			add(id.Key, id.Name)
		}
	}
	_ = ssh.Unmarshal(f.pass([]byte{agentList}), &theirs) // With no agent there are none.
	return ssh.Marshal(listReply{ours.Count + theirs.Count, append(ours.Keys, theirs.Keys...)})
}

func (f *front) pass(request []byte) []byte {
	if f.theirs != nil {
		send(f.theirs, request)
		if reply := receive(f.theirs); reply != nil {
			return reply
		}
	}
	return []byte{agentFailure}
}

// send leaves an error for the next receive to meet.
func send(conn net.Conn, message []byte) {
	_, _ = conn.Write(ssh.Marshal(struct{ Message []byte }{message}))
}

// receive returns nil at the end of the connection.
func receive(conn net.Conn) []byte {
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil || size == 0 || size > maxAgentMessage {
		return nil
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(conn, message); err != nil {
		return nil
	}
	return message
}
