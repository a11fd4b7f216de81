# Uses only the built-in provider, so it needs no `init`.

variable "names" {
  description = "Whom to greet."
  type        = set(string)
  default     = ["world", "tempeh"]
}

resource "terraform_data" "greeting" {
  for_each = var.names
  input    = "Hello, ${each.key}!"
}

output "greetings" {
  value = [for greeting in terraform_data.greeting : greeting.output]
}
