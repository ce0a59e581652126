"""From a table as the lender keeps it to audited training and test rows."""
