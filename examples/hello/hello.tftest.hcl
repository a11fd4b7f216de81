run "greets_each_name" {
  variables {
    names = ["you"]
  }

  assert {
    condition     = output.greetings == ["Hello, you!"]
    error_message = "The greeting is wrong."
  }
}
