# This file is maintained automatically by "tofu init".
# Manual edits may be lost in future updates.

provider "registry.opentofu.org/hashicorp/a" {
  version     = "1.2.0"
  constraints = ">= 1.0.0, < 2.0.0"
  hashes = [
    "h1:1n70NYdq2qn6h5VBCoPRy4nYJhjQ3EE80+poDgLXEjQ=",
  ]
}
