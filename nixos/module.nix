# A NixOS module for hosts whose sshd takes only declared keys.
#
#   imports = [ ./sshure.nix ];
#   sshure.keys.root = [ "ssh-ed25519 AAAA..." ];
{ config, lib, ... }:

let
  cfg = config.sshure;
  folder = "/var/lib/sshure-keys";
in
{
  options.sshure = {
    keys = lib.mkOption {
      type = lib.types.attrsOf (lib.types.listOf lib.types.singleLineStr);
      default = { };
      description = "Public keys that may log in, by user. They change only with a deploy.";
    };

    managedUsers = lib.mkOption {
      type = lib.types.listOf lib.types.str;
      default = [ ];
      example = [ "root" ];
      description = ''
        Users who get a key file under ${folder} that outlasts deploys, so that
        sshure can adopt and rotate their keys. Other users still have declared
        keys only. The folder must survive a reboot.
      '';
    };
  };

  config = {
    users.users = lib.mapAttrs (_: keys: { openssh.authorizedKeys.keys = keys; }) cfg.keys;

    services.openssh.authorizedKeysFiles = lib.mkIf (cfg.managedUsers != [ ]) (
      lib.mkBefore [ "${folder}/%u/authorized_keys" ]
    );

    systemd.tmpfiles.rules = lib.mkIf (cfg.managedUsers != [ ]) (
      [ "d ${folder} 0755 root root -" ]
      ++ map (user: "d ${folder}/${user} 0700 ${user} - -") cfg.managedUsers
    );
  };
}
