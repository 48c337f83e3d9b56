"""QM: an export of its table of model requests."""
