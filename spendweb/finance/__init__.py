"""Month-end: the providers' bills, their reconciliation with the ledger, and monthly statements by cost centre."""
