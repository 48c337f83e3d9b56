from spendweb.pages.review.filters import read_filter

__all__ = ["read_filter"]
