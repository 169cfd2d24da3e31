"""`providers --check`: a small model with a known answer, on each provider. Others may use `checker`."""
