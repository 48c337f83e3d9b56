"""A month's cost by cost centre. A closed statement is a stored copy, and later changes become adjustments."""
