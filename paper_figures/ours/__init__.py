"""Results that neither paper shows."""
