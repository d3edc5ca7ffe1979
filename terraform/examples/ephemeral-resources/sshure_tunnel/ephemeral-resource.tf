ephemeral "sshure_tunnel" "db" {
  host   = "db1"
  remote = "localhost:5432"
}
