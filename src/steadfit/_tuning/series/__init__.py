"""Learning a table that is a time series: its timeline, periods, start and terms."""
