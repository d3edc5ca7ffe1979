resource "sshure_command" "no_passwords" {
  host    = "web1"
  create  = "echo PasswordAuthentication no >/etc/ssh/sshd_config.d/keys.conf"
  destroy = "rm /etc/ssh/sshd_config.d/keys.conf"
  sudo    = true
  guarded = true
}
