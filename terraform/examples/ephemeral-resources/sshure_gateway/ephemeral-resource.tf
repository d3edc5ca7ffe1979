ephemeral "sshure_gateway" "web" {
  hosts = ["web1"]
}

resource "terraform_data" "setup" {
  connection {
    host        = ephemeral.sshure_gateway.web.address
    port        = ephemeral.sshure_gateway.web.ports["web1"]
    private_key = ephemeral.sshure_gateway.web.private_key
    host_key    = ephemeral.sshure_gateway.web.host_key
  }
  provisioner "remote-exec" {
    inline = ["uptime"]
  }
}
