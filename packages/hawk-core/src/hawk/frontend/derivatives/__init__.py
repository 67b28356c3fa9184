"""`grad` and `jacobian` of a helper: `tracing` evaluates a call, and `slopes` reads the result."""
