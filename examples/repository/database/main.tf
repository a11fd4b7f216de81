data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}

resource "terraform_data" "database" {
  triggers_replace = data.terraform_remote_state.network.outputs.id
}

output "host" {
  value = "${terraform_data.database.id}.example.com"
}
