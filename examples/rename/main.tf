# Apply this, rename the block, and plan with -generate-moved-out.

resource "terraform_data" "before" {
  input = "kept"
}
