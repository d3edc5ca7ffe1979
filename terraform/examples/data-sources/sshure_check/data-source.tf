data "sshure_check" "web" {
  hosts = ["web[1-3]"]
  needs = ["sudo", "docker"]
}
