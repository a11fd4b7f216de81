# The number of nodes is known only once the cluster exists, so a first plan needs -allow-deferral.

resource "terraform_data" "cluster" {
  input = 3
}

resource "terraform_data" "node" {
  count = terraform_data.cluster.output
}
