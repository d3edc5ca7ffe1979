package sshconfig

import (
	"runtime"
	"strings"
)

// A spec says how one keyword is read, merged, expanded and printed.
type spec struct {
	keyword Keyword
	parse   parser
	def     string // the default, with a space between values
	merge   merge
	expand  expansion
	traits  trait
}

// A merge says what a line does when its keyword is already set.
type merge uint8

const (
	firstWins    merge = iota
	eachFirst          // the first value wins for each position by itself
	addNew             // values add up, without repeats
	addOrRemove        // values add up, and -PATTERN takes earlier ones out
	firstInFiles       // ssh takes the first line even from a block that does not apply
	lastInFiles        // likewise the last
)

type trait uint16

const (
	restOfLine  trait = 1 << iota // the argument is the line as written, quotes and all
	commaList                     // one value that holds a list
	noneIsUnset                   // "none" gives no value and hides the default
	late                          // ssh expands it on use, so -G shows it as written
	trueFalse                     // -G spells yes and no so
	linePerItem                   // -G gives each value a line
	showNone                      // -G prints "none" when there is no value
	unlisted                      // -G leaves it out unless it is set
)

var (
	flag     = choice("yes", "no")
	yesNoAsk = choice("yes", "no", "ask")
)

// specs is in the order of ssh -G.
var specs = []spec{
	{keyword: User, parse: one(anyText)},
	{keyword: HostName, parse: one(anyText)},
	{keyword: Port, parse: one(portNumber), def: "22"},
	{keyword: AddressFamily, parse: choice("any", "inet", "inet6"), def: "any"},
	{keyword: BatchMode, parse: flag, def: "no"},
	{keyword: CanonicalizeFallbackLocal, parse: flag, def: "yes"},
	{keyword: CanonicalizeHostname, parse: choice("yes", "no", "always"), def: "no", traits: trueFalse},
	{keyword: CheckHostIP, parse: flag, def: "no"},
	{keyword: Compression, parse: one(compression), def: "no"},
	{keyword: ControlMaster, parse: choice("yes", "no", "auto", "ask", "autoask"), def: "no", traits: trueFalse},
	{keyword: EnableSSHKeysign, parse: flag, def: "no"},
	{keyword: ClearAllForwardings, parse: flag, def: "no"},
	{keyword: ExitOnForwardFailure, parse: flag, def: "no"},
	{keyword: FingerprintHash, parse: choice("MD5", "SHA1", "SHA256", "SHA384", "SHA512"), def: "SHA256"},
	{keyword: ForwardX11, parse: flag, def: "no"},
	{keyword: ForwardX11Trusted, parse: flag, def: "no"},
	{keyword: GatewayPorts, parse: flag, def: "no"},
	{keyword: GSSAPIAuthentication, parse: flag, def: "no"},
	{keyword: GSSAPIKeyExchange, parse: flag, def: "no", traits: unlisted},
	{keyword: GSSAPIDelegateCredentials, parse: flag, def: "no"},
	{keyword: GSSAPITrustDNS, parse: flag, def: "no", traits: unlisted},
	{keyword: GSSAPIRenewalForcesRekey, parse: flag, def: "no", traits: unlisted},
	{keyword: GSSAPIKexAlgorithms, parse: one(anyText), traits: commaList},
	{keyword: GSSAPIClientIdentity, parse: one(anyText)},
	{keyword: GSSAPIServerIdentity, parse: one(anyText)},
	{keyword: HashKnownHosts, parse: flag, def: "no"},
	{keyword: HostbasedAuthentication, parse: flag, def: "no"},
	{keyword: IdentitiesOnly, parse: flag, def: "no"},
	{keyword: KbdInteractiveAuthentication, parse: flag, def: "yes"},
	{keyword: NoHostAuthenticationForLocalhost, parse: flag, def: "no"},
	{keyword: PasswordAuthentication, parse: flag, def: "yes"},
	{keyword: PermitLocalCommand, parse: flag, def: "no"},
	{keyword: ProxyUseFdpass, parse: flag, def: "no"},
	{keyword: PubkeyAuthentication, parse: choice("yes", "no", "unbound", "host-bound"), def: "yes", traits: trueFalse},
	{keyword: RequestTTY, parse: choice("yes", "no", "force", "auto"), def: "auto", traits: trueFalse},
	{keyword: SessionType, parse: choice("none", "subsystem", "default"), def: "default"},
	{keyword: StdinNull, parse: flag, def: "no"},
	{keyword: ForkAfterAuthentication, parse: flag, def: "no"},
	{keyword: StreamLocalBindUnlink, parse: flag, def: "no"},
	{keyword: StrictHostKeyChecking, parse: choice("yes", "no", "ask", "accept-new", "off=no"), def: "ask", traits: trueFalse},
	{keyword: TCPKeepAlive, parse: flag, def: "yes"},
	{keyword: Tunnel, parse: choice("yes=point-to-point", "no", "point-to-point", "ethernet"), def: "no", traits: trueFalse},
	{keyword: VerifyHostKeyDNS, parse: yesNoAsk, def: "no", traits: trueFalse},
	{keyword: VisualHostKey, parse: flag, def: "no"},
	{keyword: UpdateHostKeys, parse: yesNoAsk, def: "yes", traits: trueFalse},
	{keyword: EnableEscapeCommandline, parse: flag, def: "no"},
	{keyword: WarnWeakCrypto, parse: choice("yes", "no", "no-pq-kex=no"), def: "yes"},

	{keyword: CanonicalizeMaxDots, parse: one(count), def: "1"},
	{keyword: ConnectionAttempts, parse: one(count), def: "1"},
	{keyword: ForwardX11Timeout, parse: one(timeout), def: "1200"},
	{keyword: NumberOfPasswordPrompts, parse: one(count), def: "3"},
	{keyword: ServerAliveCountMax, parse: one(count), def: "3"},
	{keyword: ServerAliveInterval, parse: one(timeout), def: "0"},
	{keyword: RequiredRSASize, parse: one(count), def: "1024"},
	{keyword: ObscureKeystrokeTiming, parse: one(keystrokeTiming), def: "yes"},

	{keyword: BindAddress, parse: one(anyText)},
	{keyword: BindInterface, parse: one(anyText)},
	{keyword: Ciphers, parse: one(ciphers.assemble), def: ciphers.defaults, traits: commaList},
	{keyword: ControlPath, parse: one(anyText), expand: asPath, traits: noneIsUnset},
	{keyword: HostKeyAlgorithms, parse: one(keyTypes.assemble), def: keyTypes.defaults, traits: commaList},
	{keyword: HostKeyAlias, parse: one(lowerText)},
	{keyword: HostbasedAcceptedAlgorithms, parse: one(keyTypes.assemble), def: keyTypes.defaults, traits: commaList},
	{keyword: IdentityAgent, parse: one(agentPath), expand: asPath},
	{keyword: IgnoreUnknown, parse: one(anyText), traits: commaList},
	{keyword: KbdInteractiveDevices, parse: one(anyText), traits: commaList},
	{keyword: KexAlgorithms, parse: one(exchanges.assemble), def: exchanges.defaults, traits: commaList},
	{keyword: CASignatureAlgorithms, parse: one(caSignatures.assemble), def: caSignatures.defaults, traits: commaList},
	{keyword: LocalCommand, parse: asWritten, expand: asLocalCommand, traits: restOfLine | noneIsUnset | late},
	{keyword: RemoteCommand, parse: asWritten, expand: asRemoteCommand, traits: restOfLine | noneIsUnset},
	{keyword: LogLevel, parse: choice("QUIET", "SILENT=QUIET", "FATAL", "ERROR", "INFO", "VERBOSE", "DEBUG", "DEBUG1=DEBUG", "DEBUG2", "DEBUG3"), def: "INFO"},
	{keyword: MACs, parse: one(macs.assemble), def: macs.defaults, traits: commaList},
	{keyword: PKCS11Provider, parse: one(anyText), traits: noneIsUnset},
	{keyword: SecurityKeyProvider, parse: one(anyText), def: "internal", traits: noneIsUnset},
	{keyword: PreferredAuthentications, parse: one(anyText), traits: commaList},
	{keyword: PubkeyAcceptedAlgorithms, parse: one(keyTypes.assemble), def: keyTypes.defaults, traits: commaList},
	{keyword: XAuthLocation, parse: one(anyText), def: "/usr/bin/xauth"},
	{keyword: KnownHostsCommand, parse: asWritten, traits: restOfLine | noneIsUnset},
	{keyword: Tag, parse: one(anyText)},
	{keyword: VersionAddendum, parse: one(versionAddendum), expand: asText, traits: restOfLine | noneIsUnset},

	{keyword: DynamicForward, merge: addNew, traits: linePerItem},
	{keyword: LocalForward, merge: addNew, traits: linePerItem},
	{keyword: RemoteForward, merge: addNew, traits: linePerItem},

	{keyword: IdentityFile, parse: one(anyText), def: defaultIdentities, merge: addNew, expand: asPath, traits: linePerItem | late},
	{keyword: CanonicalDomains, parse: several(domain, "none"), traits: noneIsUnset | showNone},
	{keyword: CertificateFile, parse: one(anyText), merge: addNew, expand: asPath, traits: linePerItem | late},
	{keyword: GlobalKnownHostsFile, parse: several(anyText, "none"), def: systemDir() + "/ssh_known_hosts " + systemDir() + "/ssh_known_hosts2", expand: asTilde, traits: noneIsUnset | showNone | late},
	{keyword: UserKnownHostsFile, parse: several(anyText, "none"), def: "~/.ssh/known_hosts ~/.ssh/known_hosts2", expand: asPath, traits: noneIsUnset | showNone},
	{keyword: RevokedHostKeys, parse: several(anyText, "none"), expand: asPath, traits: noneIsUnset | showNone},
	{keyword: SendEnv, parse: several(variablePattern), merge: addOrRemove, traits: linePerItem},
	{keyword: SetEnv, parse: assignments, expand: asAssignment, traits: linePerItem},
	{keyword: LogVerbose, parse: logVerbose, traits: noneIsUnset | showNone},
	{keyword: ChannelTimeout, parse: several(channelTimeout, "none"), traits: noneIsUnset | showNone},

	{keyword: PermitRemoteOpen, parse: several(hostAndPort, "none", "any"), def: "any"},
	{keyword: AddKeysToAgent, parse: addKeys, def: "no", traits: trueFalse},
	{keyword: ForwardAgent, parse: forwardAgent, def: "no", merge: eachFirst, expand: asPath},
	{keyword: ConnectTimeout, parse: one(timeout), traits: showNone},
	{keyword: TunnelDevice, parse: one(tunnelDevice), def: "any:any"},
	{keyword: CanonicalizePermittedCNAMEs, parse: several(cnameRule, "none"), traits: noneIsUnset | showNone},
	{keyword: ControlPersist, parse: one(controlPersist), def: "no"},
	{keyword: EscapeChar, parse: one(escapeChar), def: "~"},
	{keyword: IPQoS, parse: serviceClasses, def: "ef cs0"},
	{keyword: RekeyLimit, parse: rekeyLimit, def: "0 0", merge: eachFirst},
	{keyword: StreamLocalBindMask, parse: one(fileMask), def: "0177", merge: lastInFiles},
	{keyword: SyslogFacility, parse: choice("DAEMON", "USER", "AUTH", "AUTHPRIV", "LOCAL0", "LOCAL1", "LOCAL2", "LOCAL3", "LOCAL4", "LOCAL5", "LOCAL6", "LOCAL7"), def: "USER", merge: firstInFiles},
	{keyword: ProxyCommand, parse: asWritten, expand: asProxyCommand, traits: restOfLine | noneIsUnset | late},
	{keyword: ProxyJump, parse: one(jumpList), expand: asJumps, traits: restOfLine | noneIsUnset | commaList | late},
	{keyword: RefuseConnection, parse: one(refusal)},
}

const defaultIdentities = "~/.ssh/id_rsa ~/.ssh/id_ecdsa ~/.ssh/id_ecdsa_sk ~/.ssh/id_ed25519 ~/.ssh/id_ed25519_sk ~/.ssh/id_mldsa44_ed25519"

// aliases are earlier names, and those of Debian's and Red Hat's builds.
var aliases = map[string]Keyword{
	"challengeresponseauthentication": KbdInteractiveAuthentication,
	"dsaauthentication":               PubkeyAuthentication,
	"hostbasedkeytypes":               HostbasedAcceptedAlgorithms,
	"identityfile2":                   IdentityFile,
	"keepalive":                       TCPKeepAlive,
	"protocolkeepalives":              ServerAliveInterval,
	"pubkeyacceptedkeytypes":          PubkeyAcceptedAlgorithms,
	"rsaminsize":                      RequiredRSASize,
	"setuptimeout":                    ServerAliveInterval,
	"skeyauthentication":              KbdInteractiveAuthentication,
	"smartcarddevice":                 PKCS11Provider,
	"tisauthentication":               KbdInteractiveAuthentication,
}

const (
	// ssh reads these and does nothing with them.
	retiredKeywords = `afstokenpassing cipher compressionlevel fallbacktorsh globalknownhostsfile2
		kerberosauthentication kerberostgtpassing protocol rhostsauthentication rhostsrsaauthentication
		rsaauthentication useblacklistedkeys useprivilegedport userknownhostsfile2 useroaming usersh`
	// Every ssh but Apple's refuses these.
	appleKeywords = "applemultipath keychainintegration nohostauthenticationforproxycommand usekeychain"
)

// byKeyword finds a spec by its constant, and byName by any lower-case name
// that a file may use. A name that is read and ignored maps to nil.
var byKeyword, byName = indexSpecs(runtime.GOOS)

func indexSpecs(goos string) (map[Keyword]*spec, map[string]*spec) {
	keywords, names := make(map[Keyword]*spec, len(specs)), make(map[string]*spec, 2*len(specs))
	for i := range specs {
		keywords[specs[i].keyword] = &specs[i]
		names[strings.ToLower(string(specs[i].keyword))] = &specs[i]
	}
	for name, k := range aliases {
		names[name] = keywords[k]
	}
	ignored := retiredKeywords
	if goos == "darwin" {
		ignored += " " + appleKeywords
	}
	for name := range strings.FieldsSeq(ignored) {
		names[name] = nil
	}
	return keywords, names
}

func (sp *spec) is(t trait) bool { return sp.traits&t != 0 }

// AddsUp reports whether each line for k adds to its values, as with
// IdentityFile. For other keywords one line wins.
func (k Keyword) AddsUp() bool {
	sp := byKeyword[k]
	return sp != nil && (sp.merge == addNew || sp.merge == addOrRemove)
}

// Keywords returns every keyword that has a value, in the order of ssh -G.
func Keywords() []Keyword {
	all := make([]Keyword, len(specs))
	for i := range specs {
		all[i] = specs[i].keyword
	}
	return all
}
