"""Turns users' files into checked values, or into one error that names the place."""
