package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/vault/api"
)

// Why Vault could not be used. Test for them with [errors.Is].
var (
	ErrUnreachable = errors.New("Vault is unreachable") //nolint:staticcheck // a name
	ErrSealed      = errors.New("Vault is sealed")      //nolint:staticcheck // a name
	ErrToken       = errors.New("the Vault token is missing, expired or not valid")
	ErrDenied      = errors.New("the Vault token lacks a permission")
)

func denied(action, path string) error {
	return fmt.Errorf("%w: it may not %s %s", ErrDenied, action, path)
}

// explain says why an action on path failed. It returns nil for nil.
func (s *store) explain(ctx context.Context, err error, action, path string) error {
	refusal, answered := errors.AsType[*api.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !answered:
		if request, ok := errors.AsType[*url.Error](err); ok {
			err = request.Err
		}
		return fmt.Errorf("%w at %s (VAULT_ADDR): %w", ErrUnreachable, s.client.Address(), err)
	case says(refusal, "is sealed"):
		return fmt.Errorf("%w at %s; unseal it with vault operator unseal", ErrSealed, s.client.Address())
	case refusal.StatusCode == http.StatusForbidden && (s.client.Token() == "" || says(refusal, "invalid token") || !s.tokenWorks(ctx)):
		return fmt.Errorf("%w; set VAULT_TOKEN, or run vault login", ErrToken)
	case refusal.StatusCode == http.StatusForbidden:
		return denied(action, path)
	case refusal.RawError || refusal.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("%w at %s (VAULT_ADDR): status %d, %.200q", ErrUnreachable, s.client.Address(), refusal.StatusCode, strings.Join(refusal.Errors, "; "))
	default:
		return fmt.Errorf("trying to %s %s, Vault says: status %d, %.200q", action, path, refusal.StatusCode, strings.Join(refusal.Errors, "; "))
	}
}

// tokenWorks tells a bad token from a narrow one, where Vault refuses both in the
// same words. The default policy lets a token look itself up.
func (s *store) tokenWorks(ctx context.Context) bool {
	_, err := s.client.Auth().Token().LookupSelfWithContext(ctx)
	refusal, _ := errors.AsType[*api.ResponseError](err)
	return refusal == nil || refusal.StatusCode != http.StatusForbidden
}

func says(refusal *api.ResponseError, words string) bool {
	return slices.ContainsFunc(refusal.Errors, func(text string) bool { return strings.Contains(text, words) })
}
