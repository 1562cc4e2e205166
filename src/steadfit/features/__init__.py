"""From the user's columns to numbers (`columns`), and from those to what a kernel sees."""
