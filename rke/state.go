package rke

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/sshure/sshure/gateway"
)

// An object is a JSON object whose members stay as they are unless they are set.
type object map[string]json.RawMessage

// edit lets change alter the member key, if there is one.
func edit[T any](o object, key string, change func(*T) error) error {
	if o[key] == nil {
		return nil
	}
	var value T
	err := json.Unmarshal(o[key], &value)
	if err == nil {
		err = change(&value)
	}
	if err == nil {
		o[key], err = json.Marshal(value)
	}
	return err
}

// withoutGateway returns a state file with c's settings in place of Wrap's.
func (c config) withoutGateway(text []byte) ([]byte, error) {
	var state object
	err := json.Unmarshal(text, &state)
	for _, key := range []string{"desiredState", "currentState"} {
		err = errors.Join(err, edit(state, key, func(s *object) error { return edit(*s, "rkeConfig", c.restoreIn) }))
	}
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(state, "", "  ")
}

func (c config) restoreIn(recorded *object) error {
	wrapped := false
	err := edit(*recorded, "bastionHost", func(b *bastion) error {
		if wrapped = b.User == gateway.BastionUser; wrapped {
			*b = c.restore()
		}
		return nil
	})
	if err != nil || !wrapped || c.AgentAuth {
		return err
	}
	(*recorded)["sshAgentAuth"] = json.RawMessage("false")
	return edit(*recorded, "nodes", func(nodes *[]object) error {
		for _, node := range *nodes {
			delete(node, "sshAgentAuth")
		}
		return nil
	})
}

// restore returns the bastion that RKE would have recorded without us.
func (c config) restore() bastion {
	b := c.Bastion
	if b.Address != "" {
		b.Port, b.KeyPath, b.AgentAuth = cmp.Or(b.Port, "22"), cmp.Or(b.KeyPath, c.KeyPath, "~/.ssh/id_rsa"), c.AgentAuth
	}
	return b
}
