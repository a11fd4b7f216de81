# A cycle that passes through a local and a depends_on. `validate` names each edge.

resource "terraform_data" "firewall" {
  input = local.allowed
}

resource "terraform_data" "server" {
  depends_on = [terraform_data.firewall]
}

locals {
  allowed = [terraform_data.server.id]
}
