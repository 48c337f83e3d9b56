"""Usage that the server fetches from a vendor's API on a schedule."""
