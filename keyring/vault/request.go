package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/hashicorp/vault/api"
)

// get returns the data of an answer. Only Vault's own "nothing here" counts as
// not found, and it may still carry data.
func get[T any](ctx context.Context, client *api.Client, endpoint string, query url.Values) (data T, found bool, err error) {
	data, err = patiently(ctx, func() (none T, _ error) {
		// Vault's client puts no time limit on a raw read.
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(client.ClientTimeout(), time.Minute))
		defer cancel()
		response, err := client.Logical().ReadRawWithDataWithContext(ctx, endpoint, query)
		if response == nil {
			return none, err
		}
		defer response.Body.Close()
		refusal, _ := errors.AsType[*api.ResponseError](err)
		if err != nil && (refusal == nil || refusal.StatusCode != http.StatusNotFound || refusal.RawError || len(refusal.Errors) > 0) {
			return none, err
		}
		if found = err == nil; found && response.StatusCode != http.StatusOK {
			return none, fmt.Errorf("status %d, to %.200q", response.StatusCode, response.Header.Get("Location"))
		}
		var answer struct{ Data T }
		err = json.NewDecoder(response.Body).Decode(&answer)
		return answer.Data, err
	})
	return data, found, err
}

// put writes a secret, provided that its version is still replaces.
func put(ctx context.Context, client *api.Client, endpoint string, data map[string]string, replaces int) (written metadata, err error) {
	answer, err := patiently(ctx, func() (*api.Secret, error) {
		return client.Logical().WriteWithContext(ctx, endpoint, map[string]any{"data": data, "options": map[string]int{"cas": replaces}})
	})
	if answer != nil {
		written.Version, _ = answer.Data["version"].(json.Number)
		written.DeletionTime, _ = answer.Data["deletion_time"].(string)
	}
	// Vault's client follows one redirect, and takes any further one for a success.
	if err == nil && written.Version == "" {
		err = errors.New("the answer to a write has no version")
	}
	return written, err
}

// patience outlasts an election, and leaves half of a claim's minute.
const patience = 30 * time.Second

// patiently repeats a request for as long as Vault only says "not now". Its
// client gives up within a second, which a fleet under a rate limit cannot use.
func patiently[T any](ctx context.Context, request func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(patience))
	return backoff.RetryWithData(func() (T, error) {
		value, err := request()
		if refusal, ok := errors.AsType[*api.ResponseError](err); !ok || !passes(refusal) {
			err = backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithContext(pauses, ctx))
}

// passes is true of a rate limit, a standby that lags or has no leader, and an
// engine that has just been enabled.
func passes(refusal *api.ResponseError) bool {
	return refusal.StatusCode == http.StatusTooManyRequests || refusal.StatusCode == http.StatusPreconditionFailed ||
		says(refusal, "no active Vault instance") || says(refusal, "local node not active") || says(refusal, "non-versioned to versioned")
}
