# The first of three pretend roots, on the built-in provider, for trying `tempeh all`.

variable "range" {
  description = "The network's addresses. Changing them replaces what the other roots have put in it."
  default     = "10.0.0.0/16"
}

resource "terraform_data" "network" {
  triggers_replace = var.range
}

output "id" {
  value = terraform_data.network.id
}
