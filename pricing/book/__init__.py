"""The built-in and custom prices, aliases and discounts in Postgres."""
