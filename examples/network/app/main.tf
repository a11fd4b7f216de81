variable "subnet" {
  type = string
}

resource "terraform_data" "database" {
  triggers_replace = var.subnet
}

resource "terraform_data" "server" {
  count = 2
  input = { database = terraform_data.database.id, port = 8080 + count.index }
}
