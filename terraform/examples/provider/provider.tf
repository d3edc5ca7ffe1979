terraform {
  required_providers {
    sshure = { source = "sshure/sshure" }
  }
}

provider "sshure" {
  state = "vault://secret/sshure"
}
