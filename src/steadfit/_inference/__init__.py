"""Of a finished fit: how sure it is, which rows are wrong, which features matter."""
