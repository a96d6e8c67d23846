"""Running an agent on a case, and the transcript that results."""
