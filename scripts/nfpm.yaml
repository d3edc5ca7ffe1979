name: sshure
version: ${VERSION}
arch: ${ARCH}
section: admin
maintainer: The sshure authors
homepage: https://github.com/sshure/sshure
license: Apache-2.0
description: SSH for provisioning that logs in, says why not, and never locks you out
umask: 0o022
rpm: {buildhost: localhost}
contents:
  - {src: dist/stage/sshure, dst: /usr/bin/sshure}
  - {src: dist/stage/man/*, dst: /usr/share/man/man1/}
  - {dst: /usr/share/doc/sshure, type: dir}
  - {src: dist/stage/docs/*, dst: /usr/share/doc/sshure/}
  - {src: dist/stage/LICENSE, dst: /usr/share/doc/sshure/copyright}
  - {src: dist/stage/completions/sshure.bash, dst: /usr/share/bash-completion/completions/sshure}
  - {src: dist/stage/completions/sshure.fish, dst: /usr/share/fish/vendor_completions.d/sshure.fish}
  - {src: dist/stage/completions/sshure.zsh, dst: /usr/share/zsh/vendor-completions/_sshure, packager: deb}
  - {src: dist/stage/completions/sshure.zsh, dst: /usr/share/zsh/site-functions/_sshure, packager: rpm}
# Security-key files, PKCS#11 and Kerberos go through the system's ssh.
overrides:
  deb: {recommends: [openssh-client]}
  rpm: {recommends: [openssh-clients]}
