"""Terms whose value at a row rests on few training rows, and which are fitted to the residuals."""
