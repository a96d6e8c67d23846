"""What saves people work on a suite: drafting cases, and finding what it would miss."""
