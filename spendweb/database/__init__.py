"""How Spendweb connects to Postgres: calls that fail when it stops answering, and reads on a replica."""
