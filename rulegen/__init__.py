"""Rules that a person can read, and code that gives exactly their answers."""
