//! An engine for OpenTofu and Terraform configurations.
