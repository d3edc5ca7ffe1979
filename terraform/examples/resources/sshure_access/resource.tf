resource "sshure_access" "web1" {
  host     = "web1"
  rotation = "2027-01"
}
