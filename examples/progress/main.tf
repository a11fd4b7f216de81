# A slow apply, for watching on a terminal. It needs `sleep`.

variable "seconds" {
  description = "How long the first disk takes."
  default     = 2
}

resource "terraform_data" "disk" {
  count = 3

  provisioner "local-exec" {
    command = "sleep ${var.seconds * (count.index + 1)}"
  }
}

resource "terraform_data" "server" {
  input = terraform_data.disk[*].id
}
