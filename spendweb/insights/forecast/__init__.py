"""The forecast of usage, which the Forecast page and budgets share. `method.py` holds the arithmetic."""
