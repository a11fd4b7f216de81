variable "database" {
  type = string
}

resource "terraform_data" "server" {
  input = { database = var.database }
}
