package sshure

import "slices"

// A Cause says why a login failed or a need is not met. It is also an error,
// so that errors.Is(err, sshure.KeyRefused) works. docs/causes.md gives the
// evidence and the fix for each.
type Cause string

func (c Cause) Error() string { return string(c) }

// Causes on the route to sshd.
const (
	NameNotFound      Cause = "name_not_found"
	ConnectionRefused Cause = "connection_refused"
	ConnectionTimeout Cause = "connection_timeout"
	NotSSH            Cause = "not_ssh"
	Throttled         Cause = "throttled"
	ProxyFailed       Cause = "proxy_failed"
	NoCommonAlgorithm Cause = "no_common_algorithm"
)

// Causes in the host's key.
const (
	HostKeyUnknown         Cause = "host_key_unknown"
	HostKeyChanged         Cause = "host_key_changed"
	HostKeyRevoked         Cause = "host_key_revoked"
	HostCertificateInvalid Cause = "host_certificate_invalid"
)

// Causes in our own credentials.
const (
	NoCredentials      Cause = "no_credentials"
	KeyUnreadable      Cause = "key_unreadable"
	KeyNeedsPassphrase Cause = "key_needs_passphrase"
	AgentUnreachable   Cause = "agent_unreachable"
	AgentRefused       Cause = "agent_refused"
	BadSignature       Cause = "bad_signature"
)

// Causes of a refusal by the server.
const (
	KeyRefused             Cause = "key_refused"
	PasswordRefused        Cause = "password_refused"
	PasswordNotAllowed     Cause = "password_not_allowed"
	PublicKeyNotAllowed    Cause = "publickey_not_allowed"
	TooManyKeys            Cause = "too_many_keys"
	SecondFactorRequired   Cause = "second_factor_required"
	RootLoginDisabled      Cause = "root_login_disabled"
	CertificateExpired     Cause = "certificate_expired"
	CertificateNotYetValid Cause = "certificate_not_yet_valid"
	CertificatePrincipal   Cause = "certificate_principal"
	CertificateRefused     Cause = "certificate_refused"
)

// Causes that only a second login to the same host can see.
const (
	KeyNotAuthorized Cause = "key_not_authorized"
	KeyRestricted    Cause = "key_restricted"
	BadPermissions   Cause = "bad_permissions"
	UserNotAllowed   Cause = "user_not_allowed"
	NoSuchUser       Cause = "no_such_user"
	AccountLocked    Cause = "account_locked"
	CANotTrusted     Cause = "ca_not_trusted"
)

// Causes that stop commands after the server has taken the credentials.
const (
	ForcedCommand   Cause = "forced_command"
	LoginDisabled   Cause = "login_disabled"
	PasswordExpired Cause = "password_expired"
)

// Causes of a need that is not met.
const (
	SudoMissing          Cause = "sudo_missing"
	SudoNeedsPassword    Cause = "sudo_needs_password"
	SudoDenied           Cause = "sudo_denied"
	SFTPUnavailable      Cause = "sftp_unavailable"
	ForwardingProhibited Cause = "forwarding_prohibited"
	SocketMissing        Cause = "socket_missing"
	SocketDenied         Cause = "socket_denied"
	PortClosed           Cause = "port_closed"
	CommandMissing       Cause = "command_missing"
	PathNotWritable      Cause = "path_not_writable"
)

// Causes lists every cause, in the order in which a login meets them.
func Causes() []Cause {
	return []Cause{
		NameNotFound, ConnectionRefused, ConnectionTimeout, NotSSH, Throttled, ProxyFailed, NoCommonAlgorithm,
		HostKeyUnknown, HostKeyChanged, HostKeyRevoked, HostCertificateInvalid,
		NoCredentials, KeyUnreadable, KeyNeedsPassphrase, AgentUnreachable, AgentRefused, BadSignature,
		KeyRefused, PasswordRefused, PasswordNotAllowed, PublicKeyNotAllowed, TooManyKeys, SecondFactorRequired,
		RootLoginDisabled, CertificateExpired, CertificateNotYetValid, CertificatePrincipal, CertificateRefused,
		KeyNotAuthorized, KeyRestricted, BadPermissions, UserNotAllowed, NoSuchUser, AccountLocked, CANotTrusted,
		ForcedCommand, LoginDisabled, PasswordExpired,
		SudoMissing, SudoNeedsPassword, SudoDenied, SFTPUnavailable, ForwardingProhibited,
		SocketMissing, SocketDenied, PortClosed, CommandMissing, PathNotWritable,
	}
}

// Unreached reports whether c means that no sshd took up the connection. Trying
// again then costs no failed login.
func (c Cause) Unreached() bool {
	return slices.Contains([]Cause{NameNotFound, ConnectionRefused, ConnectionTimeout, NotSSH, Throttled, ProxyFailed}, c)
}

// stage orders causes by how far the login got.
func (c Cause) stage() int { return slices.Index(Causes(), c) }
