resource "sshure_file" "motd" {
  host    = "web1"
  path    = "/etc/motd"
  content = "Managed by Terraform.\n"
  sudo    = true
}

variable "token" {
  ephemeral = true
}

resource "sshure_file" "token" {
  host       = "web1"
  path       = "/etc/app/token"
  content_wo = var.token
  sudo       = true
}
