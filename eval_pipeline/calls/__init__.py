"""Rules about tools and their calls that hold for every adapter, recording and trace."""
