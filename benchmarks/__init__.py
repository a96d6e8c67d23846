"""Speed, memory and error rates, measured. docs/performance.md has the current figures."""
