"""From the user's options and a sample of rows to one frozen specification."""
