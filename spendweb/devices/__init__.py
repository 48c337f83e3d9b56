"""The machines that run spendweb-push: how they get an access token, and whether they work."""
