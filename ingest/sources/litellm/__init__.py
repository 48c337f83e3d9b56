"""The LiteLLM gateway: its HTTP callback and its OpenTelemetry spans."""
