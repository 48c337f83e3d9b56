"""Plans, seats and billing rules: whether a request is paid per use or by a subscription."""
