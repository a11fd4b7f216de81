data "terraform_remote_state" "database" {
  backend = "local"
  config  = { path = "../database/terraform.tfstate" }
}

module "web" {
  source   = "../modules/service"
  database = data.terraform_remote_state.database.outputs.host
}
