# A stand-in for a NixOS system: the same files, with the same meanings, over the
# Debian of the test machines. Its /etc and its closure are store paths of their own.
{
  name,
  user ? "root",
  key ? "",
  sshdConfig ? "", # lines after NixOS's own
  withoutSshd ? false,
  declaredOnly ? false,
  port ? "22",
  onActivate ? "", # runs at boot too
  onBootLoader ? "",
  preSwitchCheck ? "",
  init ? "systemd 2",
  kernel ? "",
  megabytes ? "0",
  packages ? "0",
  units ? "", # words of the form FILE:TEXT
}:
let
  build = name: script: attributes: derivation ({
    inherit name;
    system = "x86_64-linux";
    builder = "/bin/sh";
    args = [ "-ec" "PATH=/usr/bin:/bin; ${script}" ];
  } // attributes);

  etc = build "etc" ''
    mkdir -p $out/etc/ssh/authorized_keys.d
    ${if withoutSshd == false then "ln -s ${builtins.toFile "sshd_config" config} $out/etc/ssh/sshd_config" else ""}
    for unit in ${toString (map unit (builtins.filter (word: builtins.isString word && word != "") (builtins.split " " units)))}; do
      file=$out/etc/systemd/system/''${unit%%=*}
      mkdir -p ''${file%/*}
      ln -s ''${unit#*=} $file
    done
    [ -z "$key" ] || echo "$key" >$out/etc/ssh/authorized_keys.d/${user}
  '' { inherit key; };

  unit = word: "${builtins.head (builtins.split ":" word)}=${builtins.toFile "unit" word}";

  config = ''
    UsePAM yes
    PasswordAuthentication no
    KbdInteractiveAuthentication no
    Port ${port}
    AuthorizedKeysFile ${if declaredOnly == false then "%h/.ssh/authorized_keys" else ""} /etc/ssh/authorized_keys.d/%u
    ${sshdConfig}
  '';

  payload = build "payload-${name}" "head -c ${megabytes}M /dev/urandom >$out" { };
in
build "nixos-system-${name}" ''
  mkdir -p $out/bin
  ln -s ${etc}/etc $out/etc
  ln -s ${payload} $out/payload
  cp ${builtins.toFile "packages" (toString (builtins.genList (i: builtins.toFile "package-${toString i}" name) (builtins.fromJSON packages)))} $out/packages
  echo "${init}" >$out/init-interface-version
  echo "${kernel}" >$out/kernel-params
  for file in activate bin/switch-to-configuration init; do
    { echo '#!/bin/sh'; echo "system=$out"; } >$out/$file
    chmod +x $out/$file
  done
  echo "$activate" >>$out/activate
  echo 'exec /sbin/init' >>$out/init
  cat ${./switch-to-configuration} >>$out/bin/switch-to-configuration
  echo "$onBootLoader" >$out/on-boot-loader
  echo "$preSwitchCheck" >$out/pre-switch-check
'' {
  inherit onBootLoader preSwitchCheck;
  activate = ''
    rm -rf /etc/ssh/authorized_keys.d
    cp -rL $system/etc/ssh/authorized_keys.d /etc/ssh/
    ln -sfn $system/etc /etc/static
    ln -sfn /etc/static/ssh/sshd_config /etc/ssh/sshd_config
    nft flush ruleset
    ln -sfn $system /run/current-system
    ${onActivate}
  '';
}
