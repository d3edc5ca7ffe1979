package vault_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/sshure/sshure/internal/testvault"
	"github.com/sshure/sshure/keyring"
	"github.com/sshure/sshure/keyring/vault"
)

// A fault answers a request in Vault's place, and may hand it on to vault.
type fault func(w http.ResponseWriter, r *http.Request, vault http.Handler)

// behind returns a keyring whose requests pass through f.
func behind(t *testing.T, server testvault.Server, timeout time.Duration, f fault) *keyring.Keyring {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(server.Address())))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, forward) }))
	t.Cleanup(proxy.Close)
	client := must(api.NewClient(&api.Config{Address: proxy.URL, MaxRetries: 1, MinRetryWait: 1, MaxRetryWait: 1, Timeout: timeout}))
	client.SetToken("root")
	return must(vault.New(client, "secret/"+t.Name()))
}

func writesRecord(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/hosts/")
}

func TestFaults(t *testing.T) {
	t.Parallel()
	server := testvault.Start(t)

	t.Run("a write whose answer is lost counts once", func(t *testing.T) {
		ring := behind(t, server, time.Minute, func(w http.ResponseWriter, r *http.Request, vault http.Handler) {
			if !writesRecord(r) {
				vault.ServeHTTP(w, r)
				return
			}
			answer := httptest.NewRecorder()
			if vault.ServeHTTP(answer, r); answer.Code == http.StatusOK {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
		})
		runs := 0
		for range 2 {
			must(ring.Update(t.Context(), web, func(r *keyring.Record) error {
				runs++
				return adding(newKey(keyring.Pending))(r)
			}))
		}
		if keys := must(ring.Get(t.Context(), web)).Keys; runs != 2 || len(keys) != 2 {
			t.Errorf("%d runs left %d keys", runs, len(keys))
		}
	})

	t.Run("a write that is only redirected has failed", func(t *testing.T) {
		ring := behind(t, server, time.Minute, func(w http.ResponseWriter, r *http.Request, vault http.Handler) {
			if writesRecord(r) {
				http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
			} else {
				vault.ServeHTTP(w, r)
			}
		})
		if _, err := ring.Update(t.Context(), web, adding(newKey(keyring.Pending))); !errors.Is(err, vault.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a standby leads to the active node", func(t *testing.T) {
		var asked atomic.Int32
		ring := behind(t, server, time.Minute, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			if asked.Add(1) <= 2 {
				http.Error(w, `{"errors":["no active Vault instance found"]}`, http.StatusServiceUnavailable)
			} else {
				http.Redirect(w, r, server.Address()+r.URL.RequestURI(), http.StatusTemporaryRedirect)
			}
		})
		must(ring.Update(t.Context(), web, adding(newKey(keyring.Pending))))
		if records := must(ring.Records(t.Context())); len(records) != 1 {
			t.Errorf("got %v", records)
		}
	})

	t.Run("a silent Vault is unreachable", func(t *testing.T) {
		ring := behind(t, server, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
		if _, err := ring.Lookup(t.Context(), web); !errors.Is(err, vault.ErrUnreachable) {
			t.Errorf("got %v", err)
		}
	})

	mount := func(t *testing.T, name string) *keyring.Keyring {
		if err := server.Sys().Mount(name, &api.MountInput{Type: "kv-v2"}); err != nil {
			t.Fatal(err)
		}
		ring := must(vault.New(server.Client, name+"/sshure"))
		must(ring.Records(t.Context())) // at once, while the engine sets itself up
		return ring
	}

	t.Run("keys that would expire are not relied on", func(t *testing.T) {
		ring := mount(t, "expiring")
		must(server.Logical().Write("expiring/config", map[string]any{"delete_version_after": "1h"}))
		for range 3 {
			if _, err := ring.Update(t.Context(), web, adding(newKey(keyring.Pending))); err == nil || !strings.Contains(err.Error(), "delete_version_after") {
				t.Errorf("got %v", err)
			}
		}
	})

	t.Run("a rate limit only slows the work", func(t *testing.T) {
		ring := mount(t, "limited")
		must(server.Logical().Write("sys/quotas/rate-limit/limited", map[string]any{"path": "limited/", "rate": 20}))
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				if _, err := ring.Lookup(t.Context(), web); err != nil {
					t.Error(err)
				}
			})
		}
		readers.Wait()
	})
}
