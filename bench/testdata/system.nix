# A stand-in for a NixOS system of 500 store paths, of which each version has three
# of its own, with 1 MiB. Activating it only moves /run/current-system.
{ version, sshdConfig }:
let
  build = name: script: derivation {
    inherit name;
    system = builtins.currentSystem;
    builder = "/bin/sh";
    args = [ "-ec" "PATH=/usr/bin:/bin; ${script}" ];
  };
  packages = builtins.genList (i: builtins.toFile "package-${toString i}" "") 496;
  etc = build "etc-${version}" ''
    mkdir -p $out/ssh/authorized_keys.d
    ln -s ${builtins.toFile "sshd_config" sshdConfig} $out/ssh/sshd_config
  '';
in
build "nixos-system-${version}" ''
  mkdir -p $out/bin
  echo ${toString packages} ${build "program-${version}" "head -c 1M /dev/urandom >$out"} >$out/packages
  ln -s ${etc} $out/etc
  printf '#!/bin/sh\n[ $1 != test ] || ln -sfn %s /run/current-system\n' $out >$out/bin/switch-to-configuration
  chmod +x $out/bin/switch-to-configuration
''
