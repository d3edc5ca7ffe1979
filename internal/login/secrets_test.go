package login

import "testing"

func TestAsksForPassword(t *testing.T) {
	for question, want := range map[string]bool{
		"Password: ":                    true,
		"alice@db-new's password: ":     true,
		"token@web's password: ":        true,
		"Password for alice@old: ":      true,
		"(alice@web) New password: ":    false,
		"(current) UNIX password: ":     false,
		"One-time password for alice: ": false,
		"(alice@password) Response: ":   false,
	} {
		if got := AsksForPassword(question); got != want {
			t.Errorf("AsksForPassword(%q) = %t", question, got)
		}
	}
}
