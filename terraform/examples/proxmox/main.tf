# The Proxmox provider logs in to each node through sshure's gateway, and so with
# whatever gets `ssh pve1` in. A node that fails, fails the plan.

terraform {
  required_providers {
    sshure  = { source = "sshure/sshure" }
    proxmox = { source = "bpg/proxmox" }
  }
}

provider "sshure" {
  # Each node's address and password, under its name in the cluster.
  inventory = "nodes.yml"
}

ephemeral "sshure_gateway" "nodes" {
  hosts = ["all"]
}

provider "proxmox" {
  ssh {
    username    = "root"
    private_key = ephemeral.sshure_gateway.nodes.private_key
    dynamic "node" {
      for_each = ephemeral.sshure_gateway.nodes.ports
      content {
        name    = node.key
        address = ephemeral.sshure_gateway.nodes.address
        port    = node.value
      }
    }
  }
}

resource "proxmox_virtual_environment_file" "cloud_init" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "snippets"
  source_raw {
    file_name = "web.yml"
    data      = "#cloud-config\n"
  }
}
