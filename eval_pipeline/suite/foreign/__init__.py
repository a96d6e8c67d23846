"""Other tools' case files. Each reader takes from an entry whatever it carries over, and leaves the rest there."""
