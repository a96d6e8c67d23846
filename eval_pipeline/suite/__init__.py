"""Cases: their shape, and the files they come from."""
