# A pretend network, on the built-in provider, for trying `why`, the review formats, patterns and `-forbid`.

variable "range" {
  description = "The network's addresses. Changing them replaces nearly everything."
  default     = "10.0.0.0/16"
}

resource "terraform_data" "network" {
  triggers_replace = var.range
}

resource "terraform_data" "subnet" {
  for_each         = toset(["east", "west"])
  triggers_replace = terraform_data.network.id
}

locals {
  subnets = { for zone, subnet in terraform_data.subnet : zone => subnet.id }
}

module "app" {
  source = "./app"
  subnet = local.subnets.east
}
