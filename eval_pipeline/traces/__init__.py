"""Every way to read a conversation from outside: traces in any container and dialect, and recorded trials."""
