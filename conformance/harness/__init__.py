"""Drives a built `triplewire` binary from outside, as its users do."""
