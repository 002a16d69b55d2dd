"""Templates and spellings, one folder per export target."""
